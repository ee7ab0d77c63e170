"""The least that any program on the probe's libraries must do."""

import orjson
import psutil
from pydantic import BaseModel


class Sample(BaseModel):
    name: str
    processors: int | None


Sample.model_validate_json(orjson.dumps({"name": "floor", "processors": psutil.cpu_count()}))
