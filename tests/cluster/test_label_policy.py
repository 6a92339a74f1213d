"""The admission policy confines `patch pods` to what --label needs."""

import pytest

from cluster import Json, Namespace, Pod, api, until


def labels(key: str, value: str | None) -> Json:
    return {"metadata": {"labels": {key: value}}}


@pytest.mark.parametrize("source", ["chart", "deploy"])
def test_the_policy_allows_only_the_elections_labels(namespace: Namespace, source: str) -> None:
    if source == "chart":
        namespace.helm("install", {"leasehold": {"routing": {"mode": "label"}}})
        lease, replicas = "web", 2
    else:
        namespace.kubectl("apply", "--server-side", "--kustomize", "deploy/examples/label")
        lease, replicas = "leasehold-example", 3
    leader, [caller, *_] = namespace.settled(replicas)

    def role(pod: Pod) -> Json:
        return pod.again().manifest["metadata"]["labels"].get("leasehold/role")

    until(lambda: (role(leader), role(caller)) == ("leader", "follower"), "the pods are labelled")

    # A pod of another election, never scheduled.
    spec = {key: caller.manifest["spec"][key] for key in ("serviceAccountName", "volumes")}
    spec["containers"] = caller.manifest["spec"]["containers"]
    spec["securityContext"] = caller.manifest["spec"]["securityContext"]
    spec["schedulingGates"] = [{"name": "never"}]
    metadata = {"name": "other", "labels": {"leasehold/lease": "other", "leasehold/role": "leader"}}
    other = Pod(api("POST", f"{namespace.path}/pods", {"metadata": metadata, "spec": spec}).json())

    token = caller.token()

    def refusal(pod: Pod, patch: Json) -> str:
        answer = api("PATCH", f"{pod.path}?dryRun=All", patch, token)
        return "" if answer.status == 200 else answer.text

    until(lambda: "election's labels" in refusal(caller, labels("a", "b")), "the policy is loaded")

    for pod, value in (caller, "leader"), (caller, None), (leader, "follower"), (leader, None):
        assert refusal(pod, labels("leasehold/role", value)) == ""

    app = leader.manifest["spec"]["containers"][0]
    selected_by = next(iter(caller.manifest["metadata"]["labels"]))
    refused: list[tuple[Pod, Json, str]] = [
        (leader, {"spec": {"containers": [app | {"image": "test-app:2"}]}}, "but its labels"),
        (caller, {"spec": {"activeDeadlineSeconds": 1}}, "but its labels"),
        (caller, {"metadata": {"annotations": {"a": "b"}}}, "but its labels"),
        (leader, {"metadata": {"finalizers": ["example.com/keep"]}}, "but its labels"),
        (leader, labels(selected_by, None), "only the election's labels"),
        (leader, labels(selected_by, "changed"), "only the election's labels"),
        (other, labels("leasehold/role", None), "its own election"),
        (other, labels("leasehold/lease", lease), "its own election"),
        (caller, labels("leasehold/lease", "other"), "its own election"),
        (caller, labels("leasehold/role", "boss"), "only itself the leader"),
    ]
    for pod, patch, reason in refused:
        answer = refusal(pod, patch)
        assert reason in answer, f"{patch} gave {answer!r}"

    token = leader.token()
    assert "only itself the leader" in refusal(caller, labels("leasehold/role", "leader"))
