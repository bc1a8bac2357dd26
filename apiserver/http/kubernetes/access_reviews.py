"""Answers `kubectl auth can-i`. Whoever is let in may do everything: RBAC objects are stored, and have no effect."""

from apiserver.http.kubernetes.bodies import attach_body
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import json_response
from apiserver.model.kinds import Kind
from apiserver.model.requests import Request

REVIEWS = Kind("selfsubjectaccessreviews.authorization.k8s.io", "SelfSubjectAccessReview", namespaced=False)
PATH = f"/apis/{REVIEWS.api_version}/{REVIEWS.plural}"


async def allow(http: HttpRequest) -> HttpResponse:
    request = Request("create", REVIEWS.resource, version=REVIEWS.version)
    await attach_body(http, REVIEWS, request, reuses_specs=False)
    review = {**request.body, "apiVersion": REVIEWS.api_version, "kind": REVIEWS.name, "status": {"allowed": True}}
    return json_response(review, 201)
