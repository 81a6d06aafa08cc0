"""Runs one of spin's verifiers over every state within some bounds. See settings.pml."""
import re

from harness import BUILD, run

SEQUENCES, CLAIMS, MODULE = "WRITERS=0", "WRITERS=1", "WRITERS=2"


def violation(case, folder, **options):
    """The name of the requirement that "MODEL SETTING=VALUE..." violates, or None."""
    model, *settings = case.split()
    output = run(BUILD / "tests/model" / model, "-n", "-w20", cwd=folder,
                 env=dict(setting.split("=") for setting in settings), **options).stdout
    if violated := re.search(r"^violated: (\w+)", output, re.MULTILINE):
        return violated[1]
    assert "errors: 0" in output and not re.search("not completed|too small", output), output
    print(case, re.search(r"\d\S* states, stored", output)[0])
    return None
