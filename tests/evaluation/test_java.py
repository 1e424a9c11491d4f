import pytest

from lil_tf.errors import InputError
from lil_tf.evaluation import java as java_module
from lil_tf.evaluation.java import run_java
from lil_tf.evaluation.meteor import meteor


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sys.exit('Could not reserve enough space')", "exit code 1: Could not reserve"),
        ("pass", "answered 0 of 1 lines"),
        ("print('3,0 2,0')", "answered '3,0 2,0' in place of counts"),
    ],
)
def test_a_broken_meteor_is_an_error_with_the_cause(fake_java, script, cause):
    fake_java(script)
    with pytest.raises(InputError, match=cause):
        meteor([["a dog"]], [["a cat"]])


def test_a_silent_java_is_stopped(fake_java, monkeypatch):
    fake_java("time.sleep(600)")
    monkeypatch.setattr(java_module, "_PATIENCE_SECONDS", 0.2)
    with pytest.raises(InputError, match="no answer for 0.2 s"):
        run_java([], ["a dog"])


def test_much_on_stderr_does_not_block_the_answer(fake_java):
    fake_java("sys.stderr.write('warning' * 100_000); print(sys.stdin.read().upper(), end='')")
    assert run_java([], ["a dog", "", "a cat"]) == ["A DOG", "", "A CAT"]
