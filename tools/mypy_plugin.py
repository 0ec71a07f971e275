"""A mypy plug-in that gives `Frozen.but` the signature of its model: one optional keyword for each field."""

from collections.abc import Callable

from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import ARG_NAMED_OPT, ARG_STAR2, CallExpr, Var
from mypy.plugin import AttributeContext, MethodSigContext, Plugin
from mypy.types import AnyType, CallableType, Instance, Type, TypeOfAny, TypeVarType, get_proper_type

FROZEN = "orchestrator.core.frozen.Frozen"


class ButPlugin(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], CallableType] | None:
        return _on_a_model if fullname.endswith(".but") else None

    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        """For `Self` and other type variables, for which mypy asks no signature hook.

        It asks this one only about a method that has a decorator, hence the `@final` on `but`.
        """
        return _on_a_type_variable if fullname == f"{FROZEN}.but" else None


def _on_a_model(call: MethodSigContext) -> CallableType:
    if not isinstance(call.type, Instance) or not call.type.type.has_base(FROZEN):
        return call.default_signature
    fields, made = _fields(call.type), call.context
    if not isinstance(made, CallExpr) or ARG_STAR2 not in made.arg_kinds:
        return _taking(call.default_signature, fields)
    # The keys of a `**mapping` are known only at run time, where `but` checks them.
    named = _taking(call.default_signature, {name: fields[name] for name in fields if name in made.arg_names})
    return named.copy_modified(
        arg_names=[*named.arg_names, None],
        arg_types=[*named.arg_types, AnyType(TypeOfAny.explicit)],
        arg_kinds=[*named.arg_kinds, ARG_STAR2],
    )


def _on_a_type_variable(access: AttributeContext) -> Type:
    method = get_proper_type(access.default_attr_type)
    model = get_proper_type(access.type.upper_bound) if isinstance(access.type, TypeVarType) else None
    return (
        _taking(method, _fields(model)) if isinstance(model, Instance) and isinstance(method, CallableType) else method
    )


def _taking(method: CallableType, keywords: dict[str, Type]) -> CallableType:
    return method.copy_modified(
        arg_names=list(keywords), arg_types=list(keywords.values()), arg_kinds=[ARG_NAMED_OPT] * len(keywords)
    )


def _fields(model: Instance) -> dict[str, Type]:
    """The model's fields, inherited ones too, with their declared types."""
    return {
        name: expand_type_by_instance(symbol.node.type, map_instance_to_supertype(model, base))
        for base in reversed(model.type.mro)
        if base.has_base(FROZEN)
        for name, symbol in base.names.items()
        if isinstance(symbol.node, Var) and symbol.node.type and not symbol.node.is_classvar
        if not name.startswith("_") and name != "model_config"
    }


def plugin(version: str) -> type[Plugin]:
    return ButPlugin
