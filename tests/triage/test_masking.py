"""What the masks hide, and what they leave to be read."""

import pickle
from types import SimpleNamespace

import pytest

from rq_delayed.model.masking import mask_description, mask_text, mask_value
from rq_delayed_protocol.masking import without_message


@pytest.mark.parametrize(
    "text",
    [
        "InvalidToken: expired at noon",
        "Traceback\n  File 'a.py'\nshop.errors.StaleToken: expired at noon",
        "  | shop.StaleToken: expired at noon",
        "Job a on default failed: shop.errors.OldToken: expired at noon",
        "a job raised shop.login.<locals>.OldToken: expired at noon",
        "jose.JWTSignature: expired at noon",
        *(
            f"{name}: expired at 12:00"
            for name in ("StaleToken", "TokenExpired", "AuthError", "SignatureMismatch")
        ),
        "InvalidToken: expired",
        "shop.AuthError: 401 Unauthorized",
        "can't load --preload shop: MissingApiKey: set one",
        "Redis refused the user or password: invalid username-password pair",
        "http://shop:8080/a@b",
        "ask(max_tokens=100)",
        "send('token', 'ada') of ['pin', 'name']",
    ],
)
def test_what_only_stands_near_a_secrets_name_is_left(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "InvalidToken: token=hunter2",
        "AccessToken: hunter2",
        "Login: db.Password: hunter2 was tried",
        "shop.InvalidToken: hunter2",
        "TokenError: 'hunter2'",
        "InvalidToken: sk_live_hunter2abcdef has expired",
        "InvalidToken: eyJ.hunter2 has expired",
        "settings.SECRET: hunter2 is short",
        "with config.ApiKey: hunter2 is short",
        "X-AuthToken: hunter2",
        "InvalidToken=hunter2",
        *(f"{name}=hunter2" for name in ("jwt", "encryption_key", "secretValue", "X-Amz-Signature", "&sig")),
        "https://hunter2@git.example/shop",
        "[('Authorization', 'Bearer hunter2')]",
        "smtp://ada@shop.example:hunter2@mail",
        f"redis://ada:hunter2{'x' * 2000}@db",
        r"""body: "{\"password\": \"hunter2\"}" """,
        "token='cut..., pin=1, otp=2, cvv=3, pwd=4, auth=5, password='hunter2'",
    ],
    ids=lambda text: text[:30],
)
def test_a_secret_is_masked(text):
    assert "hunter2" not in mask_text(text)


@pytest.mark.parametrize(
    "unit", ["token=", "token=(", "token: ", "token='\\", "://a:", "://a:/", "a.", "pass_"]
)
def test_a_large_text_is_masked_in_linear_time(unit):
    """In quadratic time, this takes minutes."""
    text = unit * 20_000 + "\npassword=hunter2"
    assert "hunter2" not in mask_text(text) + mask_description(text, None, hides_arguments=False)


def test_a_value_keeps_its_shape_where_that_is_cheap():
    value = {"password": "hunter2", "ids": (1, "redis://:hunter2@db"), "user": SimpleNamespace(pin="hunter2")}
    assert pickle.loads(pickle.dumps(mask_value(value))) == {
        "password": "***",
        "ids": (1, "redis://:***@db"),
        "user": "namespace(pin=***)",
    }


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("ValueError: can't log in with hunter2", "ValueError"),
        ("shop.Declined in pay (job shop.charge): hunter2", "shop.Declined in pay (job shop.charge)"),
        ("ImportError: cannot import name 'pay' from hunter2", "ImportError: cannot import name 'pay'"),
        ("A job timed out: password=hunter2\nhunter2", "A job timed out: password=***"),
        ("hunter2", "an error of unknown class"),
        ("eyJhbGci.eyJzdWIi.SflKxw", "an error of unknown class"),
        ("an error of unknown class", "an error of unknown class"),
    ],
)
def test_an_error_is_cut_down_to_its_class_and_place(line, shown):
    assert without_message(line) == without_message(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "passwords=['hunter2']",
        "tokens={'a': 'hunter2'}",
        "api_keys=('hunter2',)",
        "passwordConfirm='hunter2'",
        "h='Bearer hunter2'",
        "Command '['mysql', '--password', 'hunter2']' returned non-zero exit status 1.",
        "Cookie: a=1; sessionid=hunter2",
        "Authorization: Digest hunter2",
        "password=SecretStr('hunter2')",
    ],
)
def test_plurals_options_headers_and_wrapped_values_are_masked(text):
    assert "hunter2" not in mask_text(text)


@pytest.mark.parametrize(
    "url",
    [
        "redis://u:{}@host",
        "rediss://:{}@host:6379/0",
        "can't reach 'postgresql+psycopg://u:{}@host:5432/db?user=ada@shop', says ada@shop",
        "amqp://u:{0}@one/,amqp://u:{0}@two/",
    ],
)
@pytest.mark.parametrize("password", ["pa/ss", "/pass", "pass/", "p/a//s+s=", "12/34", "p@a/ss", "p/a@s/s"])
def test_a_password_with_a_slash_is_masked(url, password):
    assert mask_text(url.format(password)) == url.format("***")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://u:pa/ss@host/users/@name", "https://u:***@host/users/@name"),
        ("https://u:pw@host/users/@name", "https://u:***@host/users/@name"),
        ("redis://u:pa/s?s#@host", "redis://u:***@host"),
        ("connect('redis://u:pa/s..., 1)", "connect('redis://u:***..., 1)"),
    ],
)
def test_only_the_password_of_a_url_is_masked(text, shown):
    assert mask_text(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "https://host:8080/users/@name",
        "https://host/users/a:b/@name",
        "http://[::1]:8080/users/@name",
        "http://{host}:{port}/users/@name",
        "https://host:8080/a/long/pa...",
        "docker://registry:5000/shop@sha256:0a",
        "git+ssh://git@host:shop/app.git@v1",
        "file://C:/Users/ada@shop",
        "postgres://host:5432/db?user=ada@shop",
        '{"url":"redis://host:6379/0","owner":"ada@shop"}',
    ],
)
def test_a_url_with_no_password_is_left(text):
    assert mask_text(text) == text
