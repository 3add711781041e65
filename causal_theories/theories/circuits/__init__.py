"""Noisy-logical circuits: the effect is a noisy-OR of conjunctions of objects, present or absent.

That is a blicket problem whose objects are the conjunctions, so `blickets` does the sums. This
package translates: ``terms`` from placements to conjunctions, and ``influence`` from conjunctions
back to links.
"""
