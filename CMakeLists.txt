cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(Glioma)

# The extensions index needs the address of the public repository, which is named SlicerGlioma.
set(GLIOMA_REPOSITORY "$ENV{GITHUB_REPOSITORY}" CACHE STRING "The repository on GitHub, as owner/SlicerGlioma")
if(NOT GLIOMA_REPOSITORY)
  execute_process(COMMAND git remote get-url origin
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  string(REGEX REPLACE "\\.git$" "" origin "${origin}")
  string(REGEX MATCH "[^/:]+/[^/]+$" GLIOMA_REPOSITORY "${origin}")
endif()
set(resources_url "https://raw.githubusercontent.com/${GLIOMA_REPOSITORY}/main/Resources")

set(EXTENSION_HOMEPAGE "https://github.com/${GLIOMA_REPOSITORY}")
set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "The Glioma contributors")
set(EXTENSION_DESCRIPTION "Segments a glioma on MRI in seconds on a CPU, measures and follows it, and shows where it may grow. For research, not a medical device.")
set(EXTENSION_ICONURL "${resources_url}/Glioma.png")
set(EXTENSION_SCREENSHOTURLS "${resources_url}/Screenshots/segment.png ${resources_url}/Screenshots/growth.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Listed here, because a module's own list cannot reach outside its folder.
set(SHARED_SCRIPTS
  GliomaLib/__init__.py
  GliomaLib/__main__.py
  GliomaLib/cli/__init__.py
  GliomaLib/cli/batch.py
  GliomaLib/cli/compare.py
  GliomaLib/cli/demo.py
  GliomaLib/cli/evaluate.py
  GliomaLib/cli/export.py
  GliomaLib/cli/grow.py
  GliomaLib/cli/learning_options.py
  GliomaLib/cli/main.py
  GliomaLib/cli/measure.py
  GliomaLib/cli/options.py
  GliomaLib/cli/printing.py
  GliomaLib/cli/report.py
  GliomaLib/cli/segment.py
  GliomaLib/cli/train.py
  GliomaLib/errors.py
  GliomaLib/files.py
  GliomaLib/forest/__init__.py
  GliomaLib/forest/bagging.py
  GliomaLib/forest/boosted.py
  GliomaLib/forest/boosting.py
  GliomaLib/forest/compiled.py
  GliomaLib/forest/tree.py
  GliomaLib/forest/tree_training.py
  GliomaLib/forest/voting.py
  GliomaLib/growth/__init__.py
  GliomaLib/growth/cdm.py
  GliomaLib/growth/cdm_features.py
  GliomaLib/growth/cdm_training.py
  GliomaLib/growth/diffusion.py
  GliomaLib/growth/front.py
  GliomaLib/growth/grey_white.py
  GliomaLib/growth/growing.py
  GliomaLib/growth/hemispheres.py
  GliomaLib/growth/margin.py
  GliomaLib/growth/model.py
  GliomaLib/growth/models.py
  GliomaLib/growth/patient.py
  GliomaLib/growth/refinement.py
  GliomaLib/growth/scoring.py
  GliomaLib/growth/site.py
  GliomaLib/growth/uniform.py
  GliomaLib/imaging/__init__.py
  GliomaLib/imaging/alignment.py
  GliomaLib/imaging/atlas.py
  GliomaLib/imaging/atlas_building.py
  GliomaLib/imaging/augmentation.py
  GliomaLib/imaging/brain_mask.py
  GliomaLib/imaging/cases.py
  GliomaLib/imaging/contrast_check.py
  GliomaLib/imaging/contrasts.py
  GliomaLib/imaging/dicom.py
  GliomaLib/imaging/filters.py
  GliomaLib/imaging/grids.py
  GliomaLib/imaging/intake.py
  GliomaLib/imaging/label_files.py
  GliomaLib/imaging/labels.py
  GliomaLib/imaging/limits.py
  GliomaLib/imaging/phantom.py
  GliomaLib/imaging/reading.py
  GliomaLib/imaging/registration.py
  GliomaLib/imaging/roles.py
  GliomaLib/imaging/skull.py
  GliomaLib/imaging/study.py
  GliomaLib/imaging/symmetry.py
  GliomaLib/imaging/tissue_estimation.py
  GliomaLib/imaging/tissue_maps.py
  GliomaLib/measures/__init__.py
  GliomaLib/measures/diameters.py
  GliomaLib/measures/measurement.py
  GliomaLib/measures/overlap.py
  GliomaLib/measures/rano.py
  GliomaLib/model_files.py
  GliomaLib/parallel.py
  GliomaLib/progress.py
  GliomaLib/reporting/__init__.py
  GliomaLib/reporting/charts.py
  GliomaLib/reporting/growth_pictures.py
  GliomaLib/reporting/page.py
  GliomaLib/reporting/pictures.py
  GliomaLib/reporting/sections.py
  GliomaLib/reporting/segment_pictures.py
  GliomaLib/reporting/tables.py
  GliomaLib/segmentation/__init__.py
  GliomaLib/segmentation/context/__init__.py
  GliomaLib/segmentation/context/appearance.py
  GliomaLib/segmentation/context/bias.py
  GliomaLib/segmentation/context/cascade.py
  GliomaLib/segmentation/context/cleanup.py
  GliomaLib/segmentation/context/detail.py
  GliomaLib/segmentation/context/features.py
  GliomaLib/segmentation/context/levelling.py
  GliomaLib/segmentation/context/model.py
  GliomaLib/segmentation/context/own_classifier.py
  GliomaLib/segmentation/context/scan.py
  GliomaLib/segmentation/context/stage_training.py
  GliomaLib/segmentation/context/surroundings.py
  GliomaLib/segmentation/context/training.py
  GliomaLib/segmentation/context/variation.py
  GliomaLib/segmentation/field.py
  GliomaLib/segmentation/labelled_cases.py
  GliomaLib/segmentation/models.py
  GliomaLib/segmentation/paper/__init__.py
  GliomaLib/segmentation/paper/features.py
  GliomaLib/segmentation/paper/model.py
  GliomaLib/segmentation/paper/training.py
  GliomaLib/segmentation/relabeling.py
  GliomaLib/tables.py
  GliomaLib/workflows/__init__.py
  GliomaLib/workflows/batch.py
  GliomaLib/workflows/demo.py
  GliomaLib/workflows/dicom_export.py
  GliomaLib/workflows/follow_up.py
  GliomaLib/workflows/growing.py
  GliomaLib/workflows/growth_check.py
  GliomaLib/workflows/growth_evaluation.py
  GliomaLib/workflows/growth_pairs.py
  GliomaLib/workflows/messages.py
  GliomaLib/workflows/report.py
  GliomaLib/workflows/segment_evaluation.py
  GliomaLib/workflows/segmenting.py
  GliomaLib/workflows/summaries.py
  GliomaLib/workflows/worker.py
  GliomaSlicerLib/__init__.py
  GliomaSlicerLib/controls.py
  GliomaSlicerLib/diameterLines.py
  GliomaSlicerLib/geometry.py
  GliomaSlicerLib/job.py
  GliomaSlicerLib/liveSegments.py
  GliomaSlicerLib/liveTumour.py
  GliomaSlicerLib/moduleLogic.py
  GliomaSlicerLib/panel.py
  GliomaSlicerLib/requirements.py
  GliomaSlicerLib/resultTables.py
  GliomaSlicerLib/sampleData.py
  GliomaSlicerLib/segments.py
  GliomaSlicerLib/signatures.py
  GliomaSlicerLib/startWorker.py
  GliomaSlicerLib/views.py
  GliomaSlicerLib/visits.py
  GliomaSlicerLib/volumes.py
  )
set(SHARED_RESOURCES
  GliomaLib/assets/atlas.glioma
  GliomaLib/assets/cdm.glioma
  GliomaLib/assets/context.glioma
  GliomaLib/assets/contrasts.glioma
  GliomaLib/assets/paper.glioma
  GliomaSlicerLib/requirements.txt
  )
ctkMacroCompilePythonScript(
  TARGET_NAME GliomaShared
  SCRIPTS "${SHARED_SCRIPTS}"
  RESOURCES "${SHARED_RESOURCES}"
  DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )

add_subdirectory(GliomaSegment)
add_subdirectory(GliomaGrowth)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
