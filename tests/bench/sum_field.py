"""Sums a field over the objects of a type in the dump that it is given."""

import sys

import clrlens

with clrlens.open(sys.argv[1]) as session:
    count = total = 0
    for node in session.objects(type="Heap.Node"):
        count += 1
        total += node.Weight
print(f"{count} objects weigh {total}")
