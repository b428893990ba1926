"""PySide objects behind proxies that behave as PythonQt's wrappers do."""

import inspect
import sys

import shiboken6
from PySide6 import QtCore, QtGui, QtWidgets

from slicer_host import widgets
from slicer_host.allowed import FILES, QT, SLICER

classes = {}
_proxies = {}


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    if isinstance(value, QtCore.QByteArray):
        return ByteArray(value.data())
    if not isinstance(value, QtCore.QObject):
        return value
    key = shiboken6.getCppPointer(value)[0]
    if key not in _proxies or not shiboken6.isValid(_proxies[key]._object):
        name = next(base.__name__ for base in type(value).__mro__ if base.__name__ in classes)
        _adopt(object.__new__(classes[name]), value)
    return _proxies[key]


def _adopt(proxy, value):
    proxy.__dict__.update(_object=value, _slots=[])
    _proxies[shiboken6.getCppPointer(value)[0]] = proxy


def unwrap(value):
    if isinstance(value, type) and issubclass(value, Proxy):
        return value._real
    return value._object if isinstance(value, Proxy) else value


class ByteArray:
    def __init__(self, content):
        self._content = content

    def data(self):
        return self._content


def _call_slot(slot, arguments):
    """A function gets as many arguments as it has parameters, defaults included. Any other callable gets them all."""
    code = getattr(slot, "__code__", None)
    if code and not code.co_flags & inspect.CO_VARARGS:
        arguments = arguments[: code.co_argcount - inspect.ismethod(slot)]
    try:
        slot(*arguments)
    except Exception:
        sys.excepthook(*sys.exc_info())  # Slicer only prints it. The tests' hook fails on it.


class BoundSignal:
    def __init__(self, proxy, signature):
        self._proxy, self._signature = proxy, signature

    def connect(self, slot):
        return self._proxy.connect(self._signature, slot)

    def disconnect(self, slot):
        return self._proxy.disconnect(self._signature, slot)


class Proxy:
    _properties = _methods = _signals = frozenset()

    def __init__(self, *arguments):
        _adopt(self, self._real(*map(unwrap, arguments)))

    def __getattr__(self, name):
        if name == "name" and self._object.isWidgetType():  # So a panel's `ui` has no layouts.
            return self._object.objectName()
        if name == "visible":  # As if its window were shown.
            return not self._object.isHidden()
        if name in self._properties:
            return self._object.property(name)
        if name in self._methods:
            method = getattr(self._object, name.rstrip("_"))
            return lambda *arguments: wrap(method(*map(unwrap, arguments)))
        for signature in self._signals:
            if signature.startswith(f"{name}("):
                return BoundSignal(self, signature)
        raise AttributeError(f"{type(self).__name__} has no attribute named '{name}'")

    def __setattr__(self, name, value):
        if name not in self._properties:
            raise AttributeError(
                f"'{name}' does not exist on {type(self).__name__}, and C++ objects take no new attributes"
            )
        kind = type(self._object.property(name))
        if not isinstance(value, {float: (int, float), list: (list, tuple)}.get(kind, kind)):
            raise AttributeError(f"Property '{name}' of type '{kind.__name__}' does not accept {value!r}")
        if not self._object.setProperty(name, kind(value)):
            raise AttributeError(f"Property '{name}' is not writable")

    def connect(self, signature, slot):
        if signature not in self._signals:
            raise ValueError(f"{type(self).__name__} has no signal {signature}")
        name, _, types = signature.rstrip(")").partition("(")

        def relay(*arguments):
            _call_slot(slot, arguments if types else ())

        # PySide counts a slot's parameters too, so give it exactly the signal's.
        receiver = (lambda value: relay(value)) if types else (lambda: relay())
        self._slots.append((signature, slot, getattr(self._object, name).connect(receiver)))
        return True

    def disconnect(self, signature, slot):
        for entry in [entry for entry in self._slots if entry[:2] == (signature, slot)]:
            self._slots.remove(entry)
            QtCore.QObject.disconnect(entry[2])


for _name, (_base, *_members) in (QT | SLICER).items():
    _parent = classes.get(_base, Proxy)
    _sets = {
        key: getattr(_parent, key) | set(names.split())
        for key, names in zip(("_properties", "_methods", "_signals"), _members, strict=True)
    }
    _real = next(
        getattr(module, _name) for module in (widgets, *FILES, QtWidgets, QtGui, QtCore) if hasattr(module, _name)
    )
    classes[_name] = type(_name, (_parent,), {**_sets, "_real": _real})
classes["QProcess"].NotRunning = QtCore.QProcess.ProcessState.NotRunning
