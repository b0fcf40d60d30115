"""Write socattack/assets/keyboards.json, the three rows of letters on each language's keyboard.

The layouts are those of xkeyboard-config (MIT and like licences), as libxkbcommon reads them. On
Debian or Ubuntu: apt install xkb-data libxkbcommon0, and then python tests/read_keyboards.py
"""

import ctypes
import json
from pathlib import Path

import langcodes
import wordfreq

# A layout is named after the country where most of a language's speakers live, but for these.
LAYOUTS = {"ar": "ara", "bn": "bd", "sh": "hr", "ta": "in(tam)", "ur": "pk"}
LAYOUTS |= dict.fromkeys(["ms", "nl", "vi"], "us")
ROWS = [range(24, 36), [*range(38, 49), 51], range(52, 62)]  # the keys' codes


def rows(layout):
    xkb = ctypes.CDLL("libxkbcommon.so.0")
    for name in ("xkb_context_new", "xkb_keymap_new_from_names", "xkb_state_new"):
        getattr(xkb, name).restype = ctypes.c_void_p
    names = (ctypes.c_char_p * 5)(b"evdev", b"pc105", layout.encode(), b"", b"")
    keymap = xkb.xkb_keymap_new_from_names(ctypes.c_void_p(xkb.xkb_context_new(0)), names, 0)
    assert keymap, layout
    state = ctypes.c_void_p(xkb.xkb_state_new(ctypes.c_void_p(keymap)))
    typed = ([xkb.xkb_state_key_get_utf32(state, key) for key in row] for row in ROWS)
    return " ".join("".join(chr(code) if code else " " for code in row) for row in typed)


if __name__ == "__main__":
    codes = sorted(wordfreq.available_languages().keys() - {"en", "ja", "ko", "zh"})
    keyboards = {
        code: rows(LAYOUTS.get(code) or langcodes.get(code).maximize().territory.lower())
        for code in codes
    }
    path = Path(__file__).parents[1] / "socattack" / "assets" / "keyboards.json"
    path.write_text(json.dumps(keyboards, ensure_ascii=False, indent=0) + "\n", "utf-8")
