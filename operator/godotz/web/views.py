"""The base of every answer's body."""

from pydantic import BaseModel, ConfigDict

from godotz.api.base import Model


class View(BaseModel):
    """Spelled as the kinds are, but a null stays a field."""

    model_config = ConfigDict(
        alias_generator=Model.model_config["alias_generator"],
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
    )
