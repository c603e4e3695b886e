"""A ReAct loop with no help for the model: apodex's four tools, and calls held to a grammar once opened.

Usage: python bare_react.py URL TASK, in the task's folder. It must be run in a jail.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx

SYSTEM = "You are a software engineer. Use the tools to do the task, then reply without a tool call."
TURNS = 20


def bash(command):
    """Run a shell command."""
    done = subprocess.run(["timeout", "20", "bash", "-c", command], capture_output=True, text=True)
    return f"{done.stdout}{done.stderr}\nExit code {done.returncode}"


def read_file(path):
    """Read a file."""
    return Path(path).read_text()


def create_file(path, content):
    """Create or overwrite a file."""
    Path(path).write_text(content)
    return "Written."


def file_editor_str_replace(path, old_str, new_str):
    """Replace the one occurrence of old_str in a file."""
    text = read_file(path)
    if text.count(old_str) != 1:
        return f"old_str occurs {text.count(old_str)} times."
    return create_file(path, text.replace(old_str, new_str))


TOOLS = {tool.__name__: tool for tool in (bash, read_file, create_file, file_editor_str_replace)}


def parameters(tool):
    return tool.__code__.co_varnames[: tool.__code__.co_argcount]


def spec(name, tool):
    properties = {key: {"type": "string"} for key in parameters(tool)}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": tool.__doc__, "parameters": schema}


def grammar():
    calls = [
        json.dumps(f'"{name}", "arguments": {{')
        + ' ws "," '.join(f"ws {json.dumps(json.dumps(key) + ':')} ws text" for key in parameters(tool))
        for name, tool in TOOLS.items()
    ]
    return "\n".join(
        [
            rf'root ::= "<tool_call>" ws "{{\"name\": " ({" | ".join(calls)}) ws "}}" ws "}}" end',
            'end ::= ws "</tool_call>"',
            r'text ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\/bfnrt])* "\""',
            r"ws ::= [ \n]{0,8}",
        ]
    )


def reply(client, messages):
    """llama-server parses no calls from SmolLM3's template, so this renders it and reads them itself."""
    variables = {"enable_thinking": False, "xml_tools": [spec(*tool) for tool in TOOLS.items()]}
    rendered = client.post("/apply-template", json={"messages": messages, "chat_template_kwargs": variables})
    body = {
        "prompt": rendered.raise_for_status().json()["prompt"],
        "n_predict": 1024,
        "temperature": 0.6,
        "grammar": grammar(),
        "grammar_lazy": True,
        "grammar_triggers": [{"type": 1, "value": "<tool_call>"}],
        "preserved_tokens": ["<tool_call>", "</tool_call>"],
    }
    return client.post("/completion", json=body).raise_for_status().json()["content"]


def main(url, task):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task}]
    with httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
        for _ in range(TURNS):
            text = reply(client, messages)
            print(text, flush=True)
            if not (written := re.search("<tool_call>(.*)</tool_call>", text, re.DOTALL)):
                return 0
            call = json.loads(written[1])
            try:
                result = TOOLS[call["name"]](**call["arguments"])[-4000:]
            except OSError as error:
                result = str(error)
            print(result, flush=True)
            messages += [{"role": "assistant", "content": text}, {"role": "tool", "content": result}]
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
