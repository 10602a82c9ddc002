"""`python -m host window` opens the panels, and `python -m host selftest` runs the modules' own tests."""

import argparse
import sys
import unittest
from pathlib import Path

import host
from host import faults


def selftest(desktop, modules):
    """Each module's test cases, through unittest as Slicer runs them."""
    passed = bool(modules)
    for name in modules:
        tests = unittest.defaultTestLoader.loadTestsFromTestCase(getattr(sys.modules[name], name + "Test"))
        result = unittest.TextTestRunner(verbosity=2).run(tests)
        passed &= result.wasSuccessful() and result.testsRun > 0 and not faults.take()
        desktop.reset()
    print("Ran", sys.modules["weritas"].__file__)
    return 0 if passed else 1


def window(desktop, modules):
    import qt
    import SampleData
    import slicer

    def open_volume():
        if path := qt.QFileDialog.getOpenFileName(None, "Open a volume"):
            slicer.util.loadVolume(path, {})

    actions = {name: lambda name=name: desktop.open(name) for name in modules}
    actions["Open a volume..."] = open_volume
    actions |= {f"Sample: {name}": lambda name=name: SampleData.press(name) for name in SampleData.SOURCES}
    actions["Close the scene"] = lambda: slicer.mrmlScene.Clear(0)
    bar = desktop.window.addToolBar("Modules and data")
    for text, action in actions.items():
        bar.addAction(text, lambda action=action: action())
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    desktop.open(modules[0])
    status = slicer.app.exec_()
    desktop.reset()
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("window", "selftest"))
    parser.add_argument("folders", nargs="*", type=Path, help="module folders; by default the checkout's")
    arguments = parser.parse_args()
    desktop = host.start(window=arguments.command == "window")
    modules = desktop.load_modules(arguments.folders or host.MODULE_FOLDERS)
    return (window if arguments.command == "window" else selftest)(desktop, modules)


if __name__ == "__main__":
    sys.exit(main())
