"""The console, which runs from the operator's image so that the app's needs nothing more."""

from rq_delayed_operator import names
from rq_delayed_operator.manifests import completion, console_environment, sigterm
from rq_delayed_operator.manifests.common import child, labels, literal, pod_template, probe, service
from rq_delayed_operator.manifests.environment import Setting, ca_volume, variables
from rq_delayed_operator.manifests.platform import OwnImage, Platform
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.base import SecretKey
from rq_delayed_operator.spec.console import Console
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_operator.spec.resource import DelayedQueue

TOKEN_KEY = "token"
APP_CODE_VARIABLES = ("RQ_CONFIG", "RQ_CONNECTION_CLASS")
"""They name modules, which only the app's image has."""
_EMPTIED = (*APP_CODE_VARIABLES, "RQ_DELAYED_PATH", "LD_PRELOAD")


def console(resource: DelayedQueue, platform: Platform) -> list[Object]:
    settings, image = resource.spec.console_to_run, platform.own_image
    if not (settings and image):
        return []
    name = names.console_name(resource.metadata.name)
    selector = names.selector(resource.metadata.name, "console")
    # So that an upgrade replaces the pod even if the image's tag stays the same.
    release = {"metadata": {"annotations": {names.OPERATOR_VERSION_ANNOTATION: image.version}}}
    template = pod_template(
        resource,
        selector,
        platform,
        container=_container(resource, settings, image),
        spec={
            "automountServiceAccountToken": False,
            "imagePullSecrets": [{"name": each} for each in image.pull_secrets],  # and the resource's
        },
        overrides=[release, ca_volume(resource, "console"), settings.pod_template],
    )
    for complete in (completion.with_startup_probe, completion.with_writable_tmp, sigterm.never_lost):
        template = complete(template, "console")
    spec = {
        # A bulk change lives in the memory of one pod, so a second must never answer beside it.
        "replicas": 1,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": selector},
        "template": template,
    }
    return [
        service(resource, name, selector, "http", names.CONSOLE_PORT),
        child(resource, names.DEPLOYMENT, name, selector, spec),
    ]


def secret(resource: DelayedQueue, deployment: Object, token: str) -> Object:
    """The operator may not delete Secrets, so the Deployment owns this one and takes it along."""
    owner = {**names.DEPLOYMENT.header, **{key: deployment["metadata"][key] for key in ("name", "uid")}}
    return {
        **names.SECRET.header,
        "metadata": {
            "name": names.console_name(resource.metadata.name),
            "namespace": resource.metadata.namespace,
            "labels": labels(names.selector(resource.metadata.name, "console")),
            "ownerReferences": [owner],
        },
        "stringData": {TOKEN_KEY: token},
    }


def _container(resource: DelayedQueue, settings: Console, image: OwnImage) -> Object:
    return {
        "name": "console",
        "image": image.name,
        "imagePullPolicy": image.pull_policy,
        "command": ["rq-delayed"],
        "args": ["console"],
        "env": _variables(resource, settings, image),
        "ports": [{"name": "http", "containerPort": names.CONSOLE_PORT}],
        # Also without Redis: the console is where a person learns that it is down.
        "readinessProbe": probe("/healthz", period=2),
        "livenessProbe": probe("/healthz", period=10),
        "resources": settings.resources.to_object(),
        "securityContext": {"readOnlyRootFilesystem": True},
    }


def _variables(resource: DelayedQueue, settings: Console, image: OwnImage) -> list[Object]:
    own: dict[Variable, Setting] = {
        Variable.SERIALIZER: "",
        Variable.PORT: names.CONSOLE_PORT,
        Variable.CONSOLE_HOST: "*",
        Variable.CONSOLE_TOKEN: SecretKey(name=names.console_name(resource.metadata.name), key=TOKEN_KEY),
        # Never "false", which would undo a guard that `env` asks for.
        Variable.READ_ONLY: "true" if settings.read_only else None,
        Variable.HIDE_ARGUMENTS: "true" if settings.hide_arguments else None,
        Variable.PUBLIC_URL: settings.public_url,
        Variable.USER_HEADER: settings.user_header,
        Variable.TRUSTED_PROXIES: " ".join(settings.trusted_proxies) or None,
    }
    # These describe the app's image. They are set, and not just left out, because the console's podTemplate
    # may give it the app's `envFrom`.
    pinned = dict.fromkeys(_EMPTIED, "") | dict(image.search_paths)
    listed = [each for each in variables(resource, own) if each["name"] not in pinned]
    listed += [{"name": name, "value": literal(value)} for name, value in pinned.items()]
    return console_environment.needed(
        listed,
        resource.spec.env_from,
        theirs={each.name for each in resource.spec.env} - pinned.keys(),
        pod_template=settings.pod_template,
    )
