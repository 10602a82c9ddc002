"""PySide6 objects behind wrappers that follow PythonQt's rules, as Slicer's `qt` module does."""

import enum
import functools
import inspect
import numbers
import operator
import re
import types
import typing
import weakref

import shiboken6
from PySide6 import QtCore
from PySide6.support.signature import get_signature

from host import faults

# Slicer is built on Qt 5.15 too, which lacks these.
ONLY_IN_QT6 = {
    "checkStateChanged", "fromString", "globalPosition", "isRowVisible", "keyCombination", "position",
    "setRowVisible", "startCommand", "setUnixProcessParameters", "deviceIndependentSize",
}  # fmt: skip
# Qt 5's signals that Qt 6 dropped: the signal that stands for each, and how many arguments to pass on.
QT5_SIGNALS = {
    "currentIndexChanged(QString)": ("currentTextChanged(QString)", 1),
    "finished(int)": ("finished(int,QProcess::ExitStatus)", 1),
}
VIRTUAL = re.compile(r"\w+Event|event|eventFilter|(minimumS|s)izeHint|(hasH|h)eightForWidth")
_wrappers = weakref.WeakValueDictionary()


class Enum(int):
    """An enum is a plain number to Python."""

    def __new__(cls, member):
        number = super().__new__(cls, member.value)
        number._member = member
        return number


def wrap(value):
    if isinstance(value, enum.Enum):
        return Enum(value)
    if isinstance(value, list | tuple):
        return tuple(wrap(item) for item in value)
    if isinstance(value, dict):
        return {key: wrap(item) for key, item in value.items()}
    if not isinstance(value, shiboken6.Shiboken.Object):
        return value
    wrapper = _wrappers.get(id(value))
    if wrapper is None:
        wrapper = object.__new__(wrapper_class(type(value)))
        _adopt(wrapper, value)
    return wrapper


def unwrap(value):
    if isinstance(value, Wrapper):
        return value._real
    if isinstance(value, WrapperClass):
        return value._real_class
    if isinstance(value, Enum):
        return value._member
    if type(value) in (list, tuple):
        return [unwrap(item) for item in value]
    if isinstance(value, types.GeneratorType | typing.MappingView | map | filter):
        raise ValueError("Qt takes a list or a tuple, not an iterator or a view of a dict")
    return value


def _adopt(wrapper, real):
    object.__setattr__(wrapper, "_real", real)
    _wrappers[id(real)] = wrapper


def _converted(value, wanted):
    """PythonQt's lenient conversion of an argument that does not match exactly."""
    kinds = typing.get_args(wanted) if typing.get_origin(wanted) in (typing.Union, types.UnionType) else ()
    if wanted is str or (str in kinds and value is not None and not isinstance(value, Wrapper)):
        return str(value)
    if wanted is bool:
        return bool(value)
    if isinstance(value, numbers.Real):
        for kind in kinds or (wanted,):
            if kind in (int, float):
                return kind(value)
            if isinstance(kind, enum.EnumType):
                return kind(int(value))
    return unwrap(value)


def _attempts(function, arguments):
    """The arguments as they are, then converted for each overload in turn."""
    exact = [unwrap(argument) for argument in arguments]
    match function.__name__, exact:
        case "setText", [None]:
            pass  # PySide would show nothing, where PythonQt shows "None"
        case "setValue", [key, [only]]:
            yield [key, (only,)]  # Qt 6 would save a list of one string as that string
        case _:
            yield exact
    if isinstance(function, type):
        function = next(base for base in function.__mro__ if base.__module__.startswith("PySide6"))
    elif inspect.isbuiltin(function) and isinstance(function.__self__, shiboken6.Shiboken.Object):
        function = getattr(type(function.__self__), function.__name__)
    overloads = inspect.signature(function) if inspect.ismethod(function) else get_signature(function)
    for overload in overloads if isinstance(overloads, list) else [overloads] if overloads else []:
        wanted = [p.annotation for p in overload.parameters.values() if p.name != "self"]
        if len(wanted) >= len(arguments):
            yield [_converted(*pair) for pair in zip(arguments, wanted, strict=False)]


def _call(function, arguments, keywords=None):
    name = function.__name__
    if keywords:
        raise ValueError(f"{name} takes no keyword arguments")
    problem = None
    for attempt in _attempts(function, arguments):
        try:
            return function(*attempt)
        except (TypeError, ValueError) as error:
            problem = str(error)
        except RuntimeError as error:
            raise ValueError(f"Trying to call {name} on a destroyed object: {error}") from None
    raise ValueError(f"No overload of {name} takes {arguments}: {problem}")


def _method(function):
    def method(*arguments, **keywords):
        return wrap(_call(function, arguments, keywords))

    method.qt_function = function
    return method


def guarded(slot, limit=None):
    """Call `slot` with as many arguments as it has parameters, and record what it raises."""
    if inspect.isfunction(slot) or inspect.ismethod(slot):
        code = slot.__code__
        if not code.co_flags & inspect.CO_VARARGS:
            room = code.co_argcount - inspect.ismethod(slot)
            limit = room if limit is None else min(limit, room)

    def relay(*arguments):
        arguments = wrap(arguments)[:limit]
        try:
            if hasattr(slot, "qt_function"):
                return _call_qt_slot(slot, arguments)
            return unwrap(slot(*arguments))
        except Exception as error:
            faults.record(error)

    return relay


def _call_qt_slot(slot, arguments):
    try:
        slot(*arguments)
    except ValueError:
        if not arguments:
            raise
        _call_qt_slot(slot, arguments[:-1])


def _resolve(real, signature):
    """Qt 6's name for a signal and the number of arguments to pass on, or None where there is none."""
    signature = QtCore.QMetaObject.normalizedSignature(signature).toStdString()
    signature = re.sub(r"vtkMRML(Node|Scene)\*", "PyObject", signature)
    for candidate, limit in ((signature, None), QT5_SIGNALS.get(signature, (signature, None))):
        if real.metaObject().indexOfSignal(candidate) >= 0 and candidate.split("(")[0] not in ONLY_IN_QT6:
            return candidate, limit
    return None


def _connect(real, signature, *receiver):
    slot = receiver[0] if len(receiver) == 1 else getattr(receiver[0], receiver[1].split("(")[0])
    resolved = _resolve(real, signature)
    if resolved is None or not callable(slot):
        faults.record(f"Cannot connect {type(real).__name__}'s signal {signature!r} to {slot!r}")
        return False
    name, limit = resolved
    link = QtCore.QObject.connect(real, QtCore.SIGNAL(name), guarded(slot, limit))
    vars(real).setdefault("_links", []).append((name, slot, link))
    return True


def _disconnect(real, signature, slot=None):
    name, _ = _resolve(real, signature) or (None, None)
    links = vars(real).get("_links", [])
    found = [entry for entry in links if entry[0] == name and slot in (None, entry[1])]
    for entry in found:
        links.remove(entry)
        QtCore.QObject.disconnect(entry[2])
    return bool(found)


class BoundSignal:
    def __init__(self, real, name):
        self._real, self._name = real, name

    def _signature(self):
        meta = self._real.metaObject()
        every = (meta.method(index).methodSignature().toStdString() for index in range(meta.methodCount()))
        overloads = [signature for signature in every if signature.startswith(self._name + "(")]
        if self._name == "currentNodeChanged" and len(overloads) > 1:
            raise ValueError("currentNodeChanged is overloaded: connect it by its signature")
        return "finished(int)" if "QProcess::ExitStatus" in overloads[0] else max(overloads, key=len)

    def connect(self, slot):
        return _connect(self._real, self._signature(), slot)

    def disconnect(self, slot=None):
        return _disconnect(self._real, self._signature(), slot)

    def emit(self, *arguments):
        getattr(self._real, self._name).emit(*map(unwrap, arguments))

    __call__ = emit


class Signal:
    """A signal declared in a Python subclass."""

    def __init__(self, *kinds):
        self.kinds = kinds

    def __set_name__(self, owner, name):
        self.name = name

    def __get__(self, instance, owner):
        return self if instance is None else BoundSignal(instance._real, self.name)


def _forward(name):
    def virtual(real, *arguments):
        return guarded(getattr(real._wrapper, name))(*arguments)

    return virtual


class WrapperClass(type):
    def __init__(cls, name, bases, members):
        super().__init__(name, bases, members)
        cls._scripted = "_real_class" not in members
        if cls._scripted:
            overrides = {key: _forward(key) for key in members if VIRTUAL.fullmatch(key)}
            overrides |= {k: QtCore.Signal(*v.kinds) for k, v in members.items() if isinstance(v, Signal)}
            cls._real_class = type(name, (cls._real_class,), overrides)

    def __getattr__(cls, name):
        if name.startswith("_") or name in ONLY_IN_QT6:
            raise AttributeError(f"{cls.__name__} has no attribute named {name!r}")
        member = getattr(cls._real_class, name)
        if isinstance(member, enum.EnumType):
            return types.SimpleNamespace(**{key: Enum(value) for key, value in member.__members__.items()})
        if isinstance(member, type):
            return wrapper_class(member)
        if name == "singleShot":
            return lambda milliseconds, slot: member(int(milliseconds), guarded(slot))
        if name in ("getOpenFileName", "getOpenFileNames", "getSaveFileName", "getText", "getItem"):
            return lambda *arguments, **keywords: _method(member)(*arguments, **keywords)[0]
        return _method(member) if callable(member) else wrap(member)


def _property(real, name):
    if not isinstance(real, QtCore.QObject) or (name == "singleShot" and isinstance(real, QtCore.QTimer)):
        return None
    index = real.metaObject().indexOfProperty("objectName" if name == "name" else name)
    return real.metaObject().property(index) if index >= 0 else None


def _find(real, kind, name=None):
    found = real.findChildren(QtCore.QObject if isinstance(kind, str) else unwrap(kind))
    found = [child for child in found if not isinstance(kind, str) or child.inherits(kind)]
    return wrap([child for child in found if name in (None, child.objectName())])


QOBJECT_EXTRAS = {
    "className": lambda real: real.metaObject().className(),
    "connect": _connect,
    "delete": shiboken6.delete,
    "disconnect": _disconnect,
    "findChild": lambda *arguments: next(iter(_find(*arguments)), None),
    "findChildren": _find,
}


class Wrapper(metaclass=WrapperClass):
    _real_class = object

    def __init__(self, *arguments, **keywords):
        real = _call(self._real_class, arguments, keywords)
        _adopt(self, real)
        if type(self)._scripted:
            real._wrapper = self

    def __getattr__(self, name):
        if name.startswith("_") or name in ONLY_IN_QT6:
            raise AttributeError(f"{type(self).__name__} has no attribute named {name!r}")
        real = self._real
        if not self:
            raise ValueError(f"Trying to use {name!r} on a destroyed {type(self).__name__} object")
        if found := _property(real, name):
            getter = getattr(real, found.name(), None)
            return wrap(getter() if inspect.isbuiltin(getter) else found.read(real))
        if isinstance(real, QtCore.QObject):
            if name in QOBJECT_EXTRAS:
                return functools.partial(QOBJECT_EXTRAS[name], real)
            if isinstance(getattr(type(real), name, None), QtCore.Signal):
                return BoundSignal(real, name)
            if name.encode() in map(bytes, real.dynamicPropertyNames()):
                return wrap(real.property(name))
            if child := next((child for child in real.children() if child.objectName() == name), None):
                return wrap(child)
        member = getattr(real, "exec" if name == "exec_" else name, None)
        return _method(member) if inspect.isroutine(member) else getattr(type(self), name)

    def __setattr__(self, name, value):
        real = vars(self).get("_real")
        if real is not None and not self:
            raise AttributeError(f"Trying to set {name!r} on a destroyed {type(self).__name__} object")
        found = _property(real, name)
        if found is None and type(self)._scripted and not inspect.isbuiltin(getattr(real, name, None)):
            return object.__setattr__(self, name, value)
        if found is None or not found.isWritable():
            raise AttributeError(f"{name!r} is not a writable property of {type(self).__name__}")
        setter = getattr(real, "set" + found.name()[0].upper() + found.name()[1:], None)
        try:
            if setter:
                _call(setter, [value])
            elif not found.write(real, unwrap(value)):
                raise ValueError(f"expected {found.typeName()}")
        except ValueError as error:
            raise AttributeError(f"Property {name!r} does not accept {value!r}: {error}") from None

    def __bool__(self):
        return shiboken6.isValid(self._real)

    def __eq__(self, other):
        return isinstance(other, Wrapper) and self._real == other._real

    def __hash__(self):
        return hash(self._real)

    def __str__(self):
        return str(self._real)


for _name in ("add", "sub", "mul", "truediv"):
    _operator = getattr(operator, _name)
    setattr(Wrapper, f"__{_name}__", lambda a, b, apply=_operator: wrap(apply(unwrap(a), unwrap(b))))


@functools.cache
def wrapper_class(real_class):
    if real_class in (object, shiboken6.Shiboken.Object):
        return Wrapper
    base = wrapper_class(real_class.__bases__[0])
    return WrapperClass(real_class.__name__, (base,), {"_real_class": real_class})


def facade(name, *sources):
    """A module that offers the Qt classes of `sources`, wrapped."""

    def lookup(attribute):
        for source in sources:
            if isinstance(found := getattr(source, attribute, None), type):
                return Signal if found is QtCore.Signal else wrapper_class(found)
        raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

    module = types.ModuleType(name)
    module.__getattr__ = lookup
    return module
