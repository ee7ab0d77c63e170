"""The models as they are. An assessment has no provenance here, so that it repeats exactly."""

from sandproof_schema.assessment import Assessment
from sandproof_schema.base import Model
from sandproof_schema.difference import Difference
from sandproof_schema.overview import Overview
from sandproof_schema.provenance import Provenance


def assessment(assessment: Assessment, provenance: Provenance) -> str:
    return _dump(assessment)


def difference(difference: Difference) -> str:
    return _dump(difference)


def overview(overview: Overview) -> str:
    return _dump(overview)


def _dump(model: Model) -> str:
    return model.model_dump_json(indent=2) + "\n"
