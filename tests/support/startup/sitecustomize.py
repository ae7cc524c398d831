"""Python runs this at the start of each process under test.

redis-py imports OpenTelemetry's SDK wherever that is installed, which would be a seventh of each start.
So it loads here as it does in an app without the SDK. Any other code can still import that.
"""

import sys


class HideOpenTelemetryFromRedis:
    @staticmethod
    def find_spec(name, path, target=None):
        is_loading_redis = "redis" in sys.modules and not hasattr(sys.modules["redis"], "__version__")
        if name == "opentelemetry" and is_loading_redis:
            raise ModuleNotFoundError(name, name=name)


sys.meta_path.insert(0, HideOpenTelemetryFromRedis)
