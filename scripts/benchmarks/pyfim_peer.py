"""Mine from file to file with pyfim: pyfim_peer.py TARGET COUNT INPUT OUTPUT"""

import sys
from pathlib import Path

import fim

if __name__ == "__main__":
    target, count, data, out = sys.argv[1:]
    baskets = [line.split() for line in Path(data).read_text().splitlines()]
    rules = {"mode": "o", "zmin": 2, "conf": 80} if target == "r" else {}
    found = fim.eclat(baskets, target=target, supp=-int(count), report="a", **rules)
    with open(out, "w") as file:
        for *head, items, support in found:
            file.write(f"{' <- '.join([*head, ' '.join(items)])} ({support})\n")
    print(f"[{len(found)} set(s)]")
