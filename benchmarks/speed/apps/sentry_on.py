"""An RQ settings module that turns Sentry on, with a transport that sends nothing."""

import sentry_sdk
from sentry_sdk.transport import Transport


class Nowhere(Transport):
    def capture_envelope(self, envelope):
        pass


sentry_sdk.init("http://key@127.0.0.1:1/1", transport=Nowhere)
