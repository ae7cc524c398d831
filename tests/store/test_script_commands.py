"""No command of a script escapes the check that comes before its first write."""

import re

from rq_delayed.store.bundling import STORE, sources_of
from rq_delayed.store.rights import ARGUMENTS, commands_in

CODE = {str(path.relative_to(STORE)): re.sub(r"--.*", "", path.read_text()) for path in STORE.rglob("*.lua")}
WORDS = {word for code in CODE.values() for word in re.findall(r"'([A-Z]+)'", code)}


def test_the_table_has_each_command_that_a_script_names_with_its_fewest_arguments(rig):
    known = {name.decode().upper() for name in rig.redis.command_list()}
    named = WORDS & known - {"INCRBY", "PUBLISH"}  # a word of BITFIELD's, and one in a message
    arities = {name: rig.redis.execute_command("COMMAND INFO", name)[0][1] for name in named}
    assert {name: abs(arity) - 1 for name, arity in arities.items()} == ARGUMENTS


def test_scripts_spell_their_commands_out_and_send_them_through_the_prelude():
    for name, code in CODE.items():
        if name.startswith("prelude/"):
            continue
        assert not re.search(r"\b(redis|server)\.p?call", code), name
        for first in re.findall(r"(?<![\w.])(?:call|call_safely|try|later)\(\s*((?:\.\.\.)?[^,()]*)", code):
            # A choice of two, an argument of a helper that is passed on, or what `require_rights` has seen.
            is_spelt = re.fullmatch(r"(.* and '[A-Z]+' or )?'[A-Z]+'|\.\.\.", first)
            assert is_spelt or first in ("unpack", "command"), f"{name}: {first}"


def test_no_lease_is_recovered_while_a_refusal_keeps_its_worker_from_renewing_it():
    """Its jobs would run twice. A supervisor renews only once it has stored which processes have left."""
    needed_to_recover = set(commands_in(sources_of("leases.recover")))
    for name in ("leases.renew", "leases.vacate", "leases.close"):
        assert set(commands_in(sources_of(name))) <= needed_to_recover
