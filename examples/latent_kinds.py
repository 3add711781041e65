"""A theory of one's own: objects fall into kinds, and each kind has a causal power.

D has worked once. That says little alone, but A and B have shown that there is a strong kind.
"""

import causal_theories as ct


class Kinds(ct.Theory):
    def generate(self, objects, choose):
        kind = choose("kind", ct.Partition(1.0), each=objects)
        power = choose("power", ct.Discrete([0.1, 0.5, 0.9]), each=kind)
        return {"effect": ct.NoisyOr(power, background=0.05).of(objects)}


alone = ct.infer(Kinds(), "D+")
among_others = ct.infer(Kinds(), "A+*9 A- B+*9 B- C+ C-*9 D+")
print(f"P(D works again): {alone.predict('D'):.3f} alone, {among_others.predict('D'):.3f} here")

print("\nP(two objects are of one kind)")
print(among_others.choices("kind").round(2))

ct.plot.save(ct.plot.hypotheses(among_others, top=3), "figures/latent_kinds.png")
print("\nSaved figures/latent_kinds.png")
