from weritas.methods.registry import DEFAULT_METHOD as DEFAULT_METHOD
from weritas.methods.registry import METHODS as METHODS
from weritas.methods.registry import method_named as method_named
