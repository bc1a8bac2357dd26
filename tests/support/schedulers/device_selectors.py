"""Selectors, with their answers for `DEVICE`. A test checks against kube-apiserver that it refuses just `REFUSED`."""

from tests.support.schedulers.devices import GPU

DEVICE = {
    "name": "gpu-0",
    "attributes": {
        "model": {"string": "a100"},
        "firmware": {"version": "1.10.0+b7"},
        "pci.example.com/bus": {"int": 3},
    },
    "capacity": {"memory": {"value": "40Gi"}},
}
_OWN, _MEMORY = f'device.attributes["{GPU}"]', f'device.capacity["{GPU}"].memory'
_HUNDRED = list(range(100))

ANSWERS = {
    f'device.driver == "{GPU}" && device.attributes["pci.example.com"].bus == 3': True,
    f'{_OWN}.model.upperAscii().startsWith("H")': False,
    f"{_OWN}.model == 100": False,
    f'cel.bind(d, device, d.attributes["{GPU}"].model.matches("^a[0-9]+$"))': True,
    'device.attributes["other.example.com"].size() + device.capacity["other.example.com"].size() == 0': True,
    f"has({_OWN}.bus) || {_OWN}.?bus.orValue(0) > 0": False,
    f'{_MEMORY} == quantity("40960Mi") && {_MEMORY}.isGreaterThan(quantity("42G"))': True,
    f'{_MEMORY}.sub(quantity("39Gi")).add(1).asInteger() == 1073741825': True,
    f"{_MEMORY}.asApproximateFloat() > 1000 && sign({_MEMORY}) == 1": True,
    'quantity("1500m").isInteger() || isQuantity("1GB")': False,
    f'{_OWN}.firmware.isGreaterThan(semver("1.9.0")) && {_OWN}.firmware == semver("1.10.0")': True,
    'semver("1.0.0-rc.1").compareTo(semver("v1.00", true)) == -1 && !isSemver("1.0")': True,
    f'sets.contains(["a100", "h100"], [{_OWN}.model]) && [1, 2].isSorted() && [1, 2].sum() == [3, 1].max()': True,
    'device.attributes.all(d, device.attributes[d].all(name, name != "uuid"))': True,
    f"{_OWN}.absent == 1": "no such key: absent",
    f"{_OWN}.model": "CEL result of type string could not be converted to bool",
    f'{_OWN}.firmware.isLessThan(quantity("1"))': "no such overload",
    f"{_HUNDRED}.all(a, {_HUNDRED}.all(b, a + b >= 0))": "operation cancelled: actual cost limit exceeded",
}
REFUSED = {
    "device.driver ==": "ERROR: <input>:1:17: Syntax error",
    "true &&\n  gpu.model == 1": "ERROR: <input>:2:6: undeclared reference to 'gpu.model'",
    "device.driver == 1": "found no matching overload for '_==_' applied to '(string, int)'",
    'device.model == "a100"': "undefined field 'model'",
    f'{_MEMORY}.isLessThan("4Gi")': "found no matching overload for 'isLessThan'",
    f'{_MEMORY} > quantity("4Gi")': "found no matching overload for '_>_'",
    "device.driver": "must evaluate to bool or the unknown type, not string",
    f"{_HUNDRED}.all(a, {_HUNDRED}.all(b, {_HUNDRED}.all(c, a + b + c >= 0)))": "too complex, exceeds cost limit",
    "device.attributes.all(a, device.attributes.all(b, device.attributes.all(c, device.attributes.all(d, a != d))))": (
        "too complex, exceeds cost limit"
    ),
    f'device.driver == "{"x" * 10240}"': "may not be more than 10240 bytes",
}
