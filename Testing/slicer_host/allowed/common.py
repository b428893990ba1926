"""What every panel uses."""

# Class: (base, properties, methods, signals)
QT = {
    "QObject": (None, "objectName", "blockSignals children property isWidgetType findChild findChildren", ""),
    "QWidget": ("QObject", "enabled visible toolTip minimumWidth styleSheet", "layout setLayout show addAction", ""),
    "QLayout": ("QObject", "", "addWidget", ""),
    "QVBoxLayout": ("QLayout", "", "", ""),
    "QLabel": ("QWidget", "text", "", ""),
    "QLineEdit": ("QWidget", "text placeholderText", "", "editingFinished()"),
    "QProgressBar": ("QWidget", "value", "", ""),
    "QAbstractButton": ("QWidget", "text checked", "click", "clicked() toggled(bool)"),
    "QPushButton": ("QAbstractButton", "", "", ""),
    "QToolButton": ("QAbstractButton", "", "setMenu", ""),
    "QMenu": ("QWidget", "", "", ""),
    "QAction": ("QObject", "text enabled checkable checked", "setShortcut trigger", "triggered()"),
    "QTabWidget": ("QWidget", "currentIndex", "indexOf setCurrentWidget", "currentChanged(int)"),
    "QScrollArea": ("QWidget", "", "", ""),
    "QCheckBox": ("QAbstractButton", "", "", "stateChanged(int)"),
    "QComboBox": (
        "QWidget",
        "currentIndex currentText count",
        "clear addItem addItems itemText",
        "currentIndexChanged(int) activated(int)",
    ),
    "QSpinBox": ("QWidget", "value", "setRange", "valueChanged(int)"),
    "QDoubleSpinBox": ("QWidget", "keyboardTracking", "", ""),
    "QListWidget": ("QWidget", "currentRow count", "clear addItems", "currentRowChanged(int) clicked(QModelIndex)"),
    "QTimer": ("QObject", "interval active", "setSingleShot start stop", "timeout()"),
    "QEventLoop": ("QObject", "", "exec_ quit", ""),
    "QProcess": (
        "QObject",
        "",
        "start state write bytesToWrite closeWriteChannel readAllStandardOutput readAllStandardError processId"
        " waitForFinished",
        "",
    ),
}

SLICER = {
    "qSlicerAbstractModuleWidget": ("QWidget", "isEntered", "", ""),
    "ctkCollapsibleButton": ("QAbstractButton", "collapsed collapsedHeight", "", ""),
    "ctkSliderWidget": ("QWidget", "value minimum maximum decimals singleStep pageStep", "", "valueChanged(double)"),
    "ctkPathLineEdit": (
        "QWidget",
        "currentPath filters showHistoryButton",
        "",
        "currentPathChanged(QString)",
    ),
    "qMRMLSortFilterProxyModel": ("QObject", "hiddenNodeIDs", "", ""),
    "qMRMLNodeComboBox": (
        "QWidget",
        "nodeTypes noneEnabled addEnabled removeEnabled showChildNodeTypes",
        "setMRMLScene currentNode setCurrentNode sortFilterProxyModel",
        "currentNodeChanged(vtkMRMLNode*)",
    ),
}

# Members of the application's own objects that application.py stands in for, by header.
APPLICATION = {
    "qSlicerCoreApplication": "applicationLogic moduleManager defaultScenePath",
    "qSlicerApplication": "layoutManager",
    "qMRMLLayoutManager": "layout setLayout resetThreeDViews mrmlSliceLogics threeDViewCount threeDWidget sliceWidget",
    "qMRMLSliceWidget": "sliceLogic sliceController",
    "qMRMLSliceControllerWidget": "sliceOffsetSlider",
    "qMRMLViewControllerBar": "viewLabel",
    "qMRMLThreeDWidget": "threeDView",
    "ctkDICOMDatabase": "isOpen fileForInstance fileValue",
    "qMRMLSegmentEditorWidget": "segmentationNode setCurrentSegmentID saveStateForUndo undo redo",
    "qSlicerSequencesModule": "showSequenceBrowser setToolBarVisible",
}
