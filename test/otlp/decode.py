"""Reads an OTLP/JSON export with OpenTelemetry's own protobuf classes, and prints the spans that they hold."""

import base64
import json
import sys

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

ID_BYTES = {"traceId": 16, "spanId": 8, "parentSpanId": 8}


def with_base64_ids(fields):
    """OTLP/JSON writes ids in hexadecimal, where protobuf's JSON has base64."""
    for key in ID_BYTES.keys() & fields.keys():
        raw = bytes.fromhex(fields[key])
        if len(raw) != ID_BYTES[key] or not any(raw):
            raise ValueError(f"{key} is not a valid id")
        fields[key] = base64.b64encode(raw).decode()
    return fields


def typed(attributes):
    """Each attribute as its type and its value, such as ["int", 7]."""
    kinds = [(each, each.value.WhichOneof("value")) for each in attributes]
    return {each.key: [kind.removesuffix("_value"), getattr(each.value, kind)] for each, kind in kinds}


# ParseDict refuses a field that it does not know, and a value of the wrong type or size.
parsed = ParseDict(json.load(sys.stdin.buffer, object_hook=with_base64_ids), ExportTraceServiceRequest())
request = ExportTraceServiceRequest.FromString(parsed.SerializeToString())
spans = [
    {
        "resource": typed(resource.resource.attributes),
        "traceId": span.trace_id.hex(),
        "spanId": span.span_id.hex(),
        "parentId": span.parent_span_id.hex(),
        "state": span.trace_state,
        "name": span.name,
        "kind": Span.SpanKind.Name(span.kind),
        "status": Status.StatusCode.Name(span.status.code),
        "startMs": span.start_time_unix_nano // 1_000_000,
        "endMs": span.end_time_unix_nano // 1_000_000,
        "attributes": typed(span.attributes),
    }
    for resource in request.resource_spans
    for scope in resource.scope_spans
    for span in scope.spans
]
json.dump(spans, sys.stdout)
