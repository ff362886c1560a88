"""Reads PROV-JSON with the prov library, and prints each relation between labels as JSON."""
import json
import sys

from prov.model import ProvDocument, ProvElement, ProvRelation

document = ProvDocument.deserialize(sys.argv[1], format="json")
labels = {}
for element in document.get_records(ProvElement):
    states = element.get_attribute("syscomb:state")
    labels[element.identifier] = " in ".join([str(element.label), *states])
for relation in document.get_records(ProvRelation):
    (_, effect), (_, cause) = relation.formal_attributes[:2]
    print(json.dumps([labels[effect], relation.get_type().localpart, labels[cause]]))
