"""DeepWordBug under our engine and under TextAttack's own Attacker, on the same rows and model.

SOCATTACK_DATA=... python tests/measure/textattack_agreement.py [ROWS]
"""

import sys
from collections import Counter

import socattack as sa
from socattack.attacks.importing import import_textattack
from socattack.runs.compare import mcnemar
from socattack.victims.load import DEFAULT_MODEL, load_victim

textattack = import_textattack()
victim = load_victim(DEFAULT_MODEL)


class Unpadded(textattack.models.wrappers.ModelWrapper):
    """Gives the scores that TextAttack's own wrapper would, without padding to 512 tokens."""

    model = victim.model

    def __call__(self, texts):
        return victim(texts)


ours = list(
    sa.audit(
        victim,
        "sst2",
        attack="deepwordbug",
        precision="exact",
        limit=int(next(iter(sys.argv[1:]), 200)),
    )
)
data = textattack.datasets.Dataset([(r.text, victim.classes.index(r.label)) for r in ours])
recipe = textattack.attack_recipes.DeepWordBugGao2018.build(Unpadded())
options = textattack.AttackArgs(num_examples=-1, disable_stdout=True, silent=True)
theirs = textattack.Attacker(recipe, data, options).attack_dataset()
won = textattack.attack_results.SuccessfulAttackResult
pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a.status != "skipped"]
outcomes = Counter((a.status == "success", isinstance(b, won)) for a, b in pairs)
for side, name in enumerate(["socattack", "Attacker"]):
    broken = sum(count for outcome, count in outcomes.items() if outcome[side])
    queries = sum(a.queries if side == 0 else b.num_queries for a, b in pairs) / len(pairs)
    print(f"{name}: {broken} of {len(pairs)} ({broken / len(pairs):.1%}), {queries:.1f} queries")
print(mcnemar(outcomes))
