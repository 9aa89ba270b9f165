"""A curl command for each route of the API description. In this order they are one working session."""

from fastapi import FastAPI

_SPEC = """--json '{"dataset": "digits", "method": "random", "attacks": ["linf"], "effort": "quick"}'"""
_COMPARISON = """--json '{"base": {"dataset": "digits", "effort": "quick"}, "axes": {"ipc": [1, 2]}}'"""

# The route, the path as it is typed, and curl's other arguments.
EXAMPLES: list[tuple[str, str, str]] = [
    ("GET /healthz", "", ""),
    ("GET /methods", "", ""),
    ("POST /jobs/plan", "", _SPEC),
    ("POST /jobs", "", _SPEC),
    ("POST /jobs/{job_id}/cancel", "", ""),
    ("POST /jobs/{job_id}/retry", "", ""),
    ("GET /jobs/{job_id}/events", "", '--no-buffer -H "Accept: text/event-stream"'),
    ("GET /jobs", "/jobs?status=succeeded&limit=10", ""),
    ("GET /jobs/{job_id}", "", ""),
    ("GET /jobs/{job_id}/log", "", ""),
    ("GET /jobs/{job_id}/artifacts/{name}", "/jobs/$JOB_ID/artifacts/condensed.safetensors", "-O"),
    ("GET /jobs/{job_id}/images.zip", "", "-O"),
    ("DELETE /jobs/{job_id}", "", ""),
    ("POST /sets", "/sets?name=mine", "--data-binary @condensed.safetensors"),
    ("GET /sets", "", ""),
    ("GET /sets/{set_id}", "", ""),
    ("DELETE /sets/{set_id}", "", ""),
    ("POST /datasets", "/datasets?name=photos", "--upload-file images.zip"),
    ("GET /datasets", "", ""),
    ("GET /datasets/{name}", "/datasets/photos", ""),
    ("GET /datasets/{name}/files/{file}", "/datasets/photos/files/preview.png", "-O"),
    ("PUT /datasets/{name}/shared", "/datasets/photos/shared", ""),
    ("DELETE /datasets/{name}/shared", "/datasets/photos/shared", ""),
    ("POST /datasets/{name}/corrections", "/datasets/photos/corrections", "--data-binary @labels.csv"),
    ("DELETE /datasets/{name}", "/datasets/photos", ""),
    ("POST /comparisons", "", _COMPARISON),
    ("GET /comparisons", "", ""),
    ("GET /comparisons/{comparison_id}", "", ""),
    ("GET /comparisons/{comparison_id}/table.{kind}", "/comparisons/$COMPARISON_ID/table.md", ""),
    ("POST /comparisons/{comparison_id}/cancel", "", ""),
    ("DELETE /comparisons/{comparison_id}", "", ""),
    ("POST /tokens", "", """--json '{"user": "ada"}'"""),
    ("GET /tokens", "", ""),
    ("GET /tokens/{token_id}", "", ""),
    ("DELETE /tokens/{token_id}", "", ""),
    ("GET /users", "", ""),
    ("PATCH /users/{user}", "/users/ada", """--json '{"most_hours": 200}'"""),
    ("GET /workers", "", ""),
    ("PUT /workers/{worker_id}/draining", "", ""),
    ("DELETE /workers/{worker_id}/draining", "", ""),
    ("GET /metrics", "", ""),
]
_IDS = {f"{kind}_id": f"${kind.upper()}_ID" for kind in ("job", "set", "comparison", "token", "worker")}


def command(route: str, typed: str, arguments: str) -> str:
    method, path = route.split()
    start = f'curl{"" if method == "GET" else f" -X {method}"} "$DECOCT_URL{typed or path.format(**_IDS)}"'
    return " \\\n  ".join(filter(None, [start, '-H "Authorization: Bearer $DECOCT_TOKEN"', arguments]))


def add_examples(app: FastAPI) -> None:
    paths = app.openapi()["paths"]  # FastAPI keeps it until a route is added
    for example in EXAMPLES:
        method, path = example[0].split()
        operation = paths[path][method.lower()]
        operation["description"] = (
            f"{operation.get('description', '')}\n\n```sh\n{command(*example)}\n```".lstrip()
        )
