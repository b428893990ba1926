set(MODULE_SCRIPTS
  GliomaGrowth.py
  GliomaGrowthLib/__init__.py
  GliomaGrowthLib/evidenceSection.py
  GliomaGrowthLib/liveGrowth.py
  GliomaGrowthLib/logic.py
  GliomaGrowthLib/parameters.py
  GliomaGrowthLib/parts.py
  GliomaGrowthLib/selfTest.py
  GliomaGrowthLib/widget.py
  )
set(MODULE_RESOURCES
  Resources/Icons/GliomaGrowth.png
  Resources/UI/GliomaGrowth.ui
  )

slicerMacroBuildScriptedModule(
  NAME GliomaGrowth
  SCRIPTS ${MODULE_SCRIPTS}
  RESOURCES ${MODULE_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT GliomaGrowth.py)
endif()
