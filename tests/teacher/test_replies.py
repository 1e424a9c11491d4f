import re

import pytest

from lil_tf.teacher.replies import answer_in
from tests.teacher.conftest import completion


@pytest.mark.parametrize(
    "reply",
    [
        completion("A dog runs.", None, reasoning="It may be a cat."),
        completion(" A dog\nruns.\n", reasoning_content="It may be a cat."),
        completion("<think>It may be a cat.</think>\n\nA dog runs."),
        completion("It may be a cat.</think><answer>A dog runs.</answer>"),
        completion('Sure! Here is a caption for the photo:\n\n"A **dog** runs."'),
        completion("Caption: A dog runs.<|im_end|>"),
        completion(
            [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "A dog runs."}]
        ),
    ],
)
def test_only_the_caption_is_taken(reply):
    assert answer_in(reply, 100)[:4] == ("A dog runs.", "", None, (100, 10))


@pytest.mark.parametrize("text", ["Error message on a screen.", "I can't wait to wear this shirt!"])
def test_a_caption_may_begin_like_a_fault(text):
    assert answer_in(completion(text), 100).text == text


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (completion(None, refusal="Not this one"), "refused: Not this one"),
        (completion("I’m sorry, but I can’t help with that."), "refused"),
        (completion("I cannot describe this image."), "refused"),
        (completion("A dog", "content_filter"), "refused"),
        (completion(None), "empty"),
        (completion(" ...\n"), "empty"),
        (completion("<think>A dog?</think>"), "empty"),
        (completion("A dog runs over the", "length"), "cut off"),
        (completion("<think>It may be a"), "cut off"),
        (completion("A dog dog dog", "repetition"), "did not finish"),
        (completion("A dog", "abort"), "did not finish"),
        (completion("Error: the model ran out of memory"), "an error"),
        (completion("A dog \ud83d"), "half of a character"),
        ({"error": {"message": "overloaded"}}, "no chat completion.*overloaded"),
        ({"choices": []}, "no chat completion"),
        ("<html>Sign in</html>", "no chat completion"),
    ],
)
def test_no_caption_is_made_of_a_fault(reply, problem):
    answer = answer_in(reply, 100)
    assert not answer.text and answer.fault and re.search(problem, answer.problem)


def test_an_answer_that_fills_the_limit_for_no_given_reason_is_cut_off():
    assert "cut off" in answer_in(completion("A dog runs over the", None), 10).problem
