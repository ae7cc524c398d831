"""Admission policies, each for the namespaces that a test names."""

import json
import secrets
from contextlib import contextmanager

ASSIGNED_ID = 1000680000
"""What OpenShift might give a namespace."""


def validating(resource, *validations, operations=("CREATE",)):
    return "ValidatingAdmissionPolicy", "v1", _matching(resource, operations) | {"validations": validations}


def assigning_users():
    """Gives a pod the user and the group for its volumes that it leaves open."""
    mutations = [
        {
            "patchType": "JSONPatch",
            "jsonPatch": {
                "expression": f"has(object.spec.securityContext.{field}) ? [] : "
                f"[JSONPatch{{op: 'add', path: '/spec/securityContext/{field}', value: {ASSIGNED_ID}}}]"
            },
        }
        for field in ("runAsUser", "fsGroup")
    ]
    spec = _matching("pods", ["CREATE"]) | {"mutations": mutations, "reinvocationPolicy": "Never"}
    return "MutatingAdmissionPolicy", "v1beta1", spec


def _matching(resource, operations):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [resource]}
    return {"matchConstraints": {"resourceRules": [rule]}}


@contextmanager
def in_force(policy, *namespaces):
    """The API server takes a second or so to follow, at the start and at the end."""
    kind, version, spec = policy
    name = f"test-{secrets.token_hex(4)}"
    header = {"apiVersion": f"admissionregistration.k8s.io/{version}", "metadata": {"name": name}}
    named = {
        "key": "kubernetes.io/metadata.name",
        "operator": "In",
        "values": [each.name for each in namespaces],
    }
    binding = {"policyName": name, "matchResources": {"namespaceSelector": {"matchExpressions": [named]}}}
    if "validations" in spec:
        binding["validationActions"] = ["Deny"]
    items = [header | {"kind": kind, "spec": spec}, header | {"kind": f"{kind}Binding", "spec": binding}]
    both = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    namespaces[0].kubectl("create", "-f", "-", stdin=both)
    try:
        yield
    finally:
        namespaces[0].kubectl("delete", "-f", "-", stdin=both)
