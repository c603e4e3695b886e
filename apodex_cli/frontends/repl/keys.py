"""The keys that differ from a shell's."""

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from apodex_cli.frontends.repl.input import Actions, InputLine

_SHIFT_ENTER = "\x1b[27;2;13~"


def key_bindings(entry: InputLine, actions: Actions) -> KeyBindings:
    keys = KeyBindings()
    alone = Condition(lambda: not get_app().key_processor.input_queue)

    @keys.add("enter")
    @keys.add("c-j")
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        chosen = buffer.complete_state and buffer.complete_state.current_completion
        # Nobody types faster than the keys are read, so this is a paste that the terminal did not mark.
        if not alone() or event.data == _SHIFT_ENTER:
            buffer.insert_text("\n")
        elif buffer.document.char_before_cursor == "\\":
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif chosen and chosen.text.startswith("@"):
            buffer.complete_state = None
            buffer.insert_text("" if chosen.text.endswith("/") else " ")
        else:
            entry.accept()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    # Alt sends an escape too, but with its key right behind.
    @keys.add("escape", eager=alone)
    def escape(event: KeyPressEvent) -> None:
        if has_completions():
            event.current_buffer.cancel_completion()
        else:
            actions.interrupt()

    @keys.add("c-c")
    def interrupt(event: KeyPressEvent) -> None:
        if not actions.interrupt() and not entry.discard():
            print("Nothing is running. Ctrl-D leaves.")

    @keys.add("c-d", filter=Condition(lambda: not entry.draft.text and not entry.answer.text))
    def leave(event: KeyPressEvent) -> None:
        actions.leave()

    @keys.add("tab", filter=Condition(lambda: bool(entry.question)) & alone & ~has_completions)
    def to_question(event: KeyPressEvent) -> None:
        entry.turn_to_question()

    @keys.add("c-g")
    @keys.add("c-x", "c-e")
    def edit(event: KeyPressEvent) -> None:
        event.current_buffer.open_in_editor()

    @keys.add("c-t")
    def thinking(event: KeyPressEvent) -> None:
        actions.show_thinking()

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()

    return keys
