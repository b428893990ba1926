set(MODULE_SCRIPTS
  GliomaSegment.py
  GliomaSegmentLib/__init__.py
  GliomaSegmentLib/clickTools.py
  GliomaSegmentLib/followUpSection.py
  GliomaSegmentLib/logic.py
  GliomaSegmentLib/measurements.py
  GliomaSegmentLib/parameters.py
  GliomaSegmentLib/pointPicker.py
  GliomaSegmentLib/resultsSection.py
  GliomaSegmentLib/review.py
  GliomaSegmentLib/reviewSection.py
  GliomaSegmentLib/selfTest.py
  GliomaSegmentLib/widget.py
  )
set(MODULE_RESOURCES
  Resources/Icons/GliomaSegment.png
  Resources/UI/GliomaSegment.ui
  )

slicerMacroBuildScriptedModule(
  NAME GliomaSegment
  SCRIPTS ${MODULE_SCRIPTS}
  RESOURCES ${MODULE_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT GliomaSegment.py)
endif()
