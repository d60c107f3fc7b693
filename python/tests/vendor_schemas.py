"""Checks the adapters against the types in the vendors' own packages, which have to be installed."""

import typing
import unittest

import anthropic.types
import framewire
import openai.types.responses
from framewire.adapters import AnthropicAdapter, OpenAIAdapter
from pad import Pad
from pydantic import TypeAdapter
from test_adapters import ANTHROPIC_ACTIONS, OPENAI_ACTIONS, computer_call, tool_use


def variants(union):
    """Each member of an annotated union."""
    return typing.get_args(typing.get_args(union)[0])


def tag(model, field):
    return typing.get_args(model.model_fields[field].annotation)[0]


class SchemaTest(unittest.TestCase):
    def setUp(self):
        self.computer = self.enterContext(framewire.Computer.connect())
        self.pad = Pad(self.computer)
        self.addCleanup(self.pad.close)

    def test_anthropic(self):
        blocks = {tag(model, "name"): model for model in variants(anthropic.types.ComputerToolUseBlock)}
        self.assertEqual(set(blocks), {name for name, _, _ in ANTHROPIC_ACTIONS})
        adapter = AnthropicAdapter()
        results = TypeAdapter(anthropic.types.ToolResultBlockParam)
        for name, arguments, reported in ANTHROPIC_ACTIONS:
            given = {**tool_use(name, arguments), "toolset_name": "computer", "caller": {"type": "direct"}}
            block = blocks[name].model_validate(given)
            self.assertLessEqual(set(arguments), set(type(block.input).model_fields))
            answer = self.computer.run(adapter.execute(block))
            self.assertNotIn("is_error", answer)
            checked = results.validate_python(answer)
            self.assertEqual(set(checked), set(answer))
            if not isinstance(answer["content"], str):
                self.assertEqual(list(checked["content"]), answer["content"])
            self.pad.expect(reported)

    def test_openai(self):
        responses = openai.types.responses
        kinds = {tag(model, "type") for model in variants(responses.ComputerAction)}
        self.assertEqual(kinds, {action["type"] for action, _ in OPENAI_ACTIONS})
        call = responses.ResponseComputerToolCall.model_validate(computer_call([each for each, _ in OPENAI_ACTIONS]))
        answer = self.computer.run(OpenAIAdapter().execute(call))
        self.assertEqual(TypeAdapter(responses.response_input_param.ComputerCallOutput).validate_python(answer), answer)
        self.pad.expect("".join(reported for _, reported in OPENAI_ACTIONS))
