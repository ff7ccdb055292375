"""What a saved scene holds, node by node."""

import zipfile
from xml.etree import ElementTree

import numpy as np

# Any saving gives data nodes their storage nodes, the hierarchy lists the results too, and the choices are our own.
_LEFT_OUT = ("StorageNode", "SubjectHierarchyNode", "ScriptedModuleNodeSegmentCompare")


def xml_of(scene):
    """As Slicer would write it now."""
    scene.SetSaveToXMLString(1)
    try:
        assert scene.Commit()
    finally:
        scene.SetSaveToXMLString(0)
    return scene.GetSceneXMLString()


def xml_in(path):
    """Of an .mrml or an .mrb."""
    if path.suffix == ".mrml":
        return path.read_text("utf-8")
    with zipfile.ZipFile(path) as bundle:
        (name,) = [each for each in bundle.namelist() if each.endswith(".mrml")]
        return bundle.read(name).decode()


def settings_in(xml):
    """Every XML attribute of every node, by the node's ID and the attribute's name."""
    found = {}
    for element in ElementTree.fromstring(xml):
        if not any(part in element.get("id") for part in _LEFT_OUT):
            references = [each for each in element.attrib.pop("references", "").split(";") if each]
            element.set("references", ";".join(each for each in references if not each.startswith("storage:")))
            found |= {(element.get("id"), name): value for name, value in element.items()}
    return found


def differences(before, after):
    """Among the nodes of the first XML: each changed attribute, with both values."""
    old, new = settings_in(before), settings_in(after)
    ids = {node_id for node_id, _name in old}
    pairs = {key: (old.get(key), new.get(key)) for key in old.keys() | new.keys() if key[0] in ids}
    return {key: values for key, values in pairs.items() if not _is_same(*values)}


def _is_same(first, second):
    try:
        return first == second or np.allclose(np.array(first.split(), float), np.array(second.split(), float))
    except (ValueError, AttributeError):
        return False
