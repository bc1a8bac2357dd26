"""Small random clusters that exercise every default plugin. The last object is the pod to place."""

from random import Random

REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
GPU, DRIVER = "nvidia.com/gpu", "disks.example.com"
PRIORITIES = {"low": 10, "middle": 100, "high": 1000}


def obj(api_version, kind, name, namespace=None, **parts):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **parts.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts}


def one_of(key, *values):
    return {"key": key, "operator": "In", "values": list(values)}


def shared_objects():
    storage = "storage.k8s.io/v1"
    late = {"volumeBindingMode": "WaitForFirstConsumer"}
    zone_a = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}]
    return [
        *(obj("scheduling.k8s.io/v1", "PriorityClass", name, value=value) for name, value in PRIORITIES.items()),
        obj(storage, "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **late),
        obj(storage, "StorageClass", "dynamic", provisioner=DRIVER, **late),
        obj(storage, "StorageClass", "zonal", provisioner=DRIVER, allowedTopologies=zone_a, **late),
        obj(storage, "StorageClass", "immediate", provisioner=DRIVER),
        obj(storage, "StorageClass", "tracked", provisioner="tracked.example.com", **late),
        obj(storage, "CSIDriver", "tracked.example.com", spec={"storageCapacity": True}),
    ]


class RandomCluster(Random):
    """Generates one cluster. `name` is its namespace, and the prefix of the names of its cluster-wide objects."""

    def __init__(self, seed, name="default"):
        super().__init__(seed)
        self.name, self.storage, self.count = name, [], 0
        self.node_names = [f"{name}-n{index}" for index in range(self.randint(2, 6))]

    def objects(self, volumes):
        nodes = [self.node(name) for name in self.node_names]
        placed = [self.pod(f"p{i}", self.choice(self.node_names), volumes) for i in range(self.randint(1, 9))]
        subject = self.pod("subject", None, volumes)
        extras = self.storage_of_nodes() if volumes else []
        if self.chance(0.4):
            spec = {"selector": {"app": self.app()}, "ports": [{"port": 80}], "clusterIP": "None"}
            extras.append(obj("v1", "Service", "service", self.name, spec=spec))
        return [*nodes, *extras, *self.storage, *placed, subject]

    def chance(self, probability):
        return self.random() < probability

    def app(self):
        return self.choice("xyz")

    def node(self, name):
        labels = {HOST: name, "disk": self.choice(["ssd", "hdd"])} | (
            {ZONE: self.choice("abc")} if self.chance(0.9) else {}
        )
        room = {"cpu": str(self.choice([2, 4, 8])), "memory": f"{self.choice([4, 16])}Gi", "pods": "110"}
        room |= {GPU: "2"} if self.chance(0.4) else {}
        effect = self.choice(["NoSchedule", "PreferNoSchedule", "PreferNoSchedule"])
        spec = {"unschedulable": self.chance(0.05), "taints": [{"key": "t", "effect": effect}] * self.chance(0.3)}
        images = [{"names": ["big:1"], "sizeBytes": 700_000_000}] * self.chance(0.3)
        status = {"capacity": room, "allocatable": room, "images": images}
        return obj("v1", "Node", name, metadata={"labels": labels}, spec=spec, status=status)

    def pod(self, name, node, volumes=False):
        requests = {"cpu": self.choice(["100m", "700m", "1", "2"]), "memory": self.choice(["100Mi", "1Gi", "3Gi"])}
        resources = {"requests": requests if self.chance(0.9) else {}, "limits": {GPU: "1"} if self.chance(0.1) else {}}
        ports = [{"containerPort": 80, "hostPort": 80}] * self.chance(0.1)
        container = {"name": "main", "image": self.choice(["big:1", "small:1"]), "resources": resources, "ports": ports}
        spec = {"containers": [container], "priorityClassName": self.choice(list(PRIORITIES))}
        spec |= {"nodeName": node} if node else self.placement_rules()
        if self.chance(0.25 if node else 0.35):
            spec.setdefault("affinity", {})[self.choice(["podAffinity", "podAntiAffinity"])] = self.pod_rules()
        if volumes and self.chance(0.4 if node else 0.9):
            spec["volumes"] = [{"name": f"v{i}", **self.volume(bool(node))} for i in range(self.randint(1, 2))]
        self.count += 1
        status = {"phase": "Running", "startTime": f"2025-01-01T00:{self.count % 60:02}:00Z"} if node else {}
        return obj("v1", "Pod", name, self.name, metadata={"labels": {"app": self.app()}}, spec=spec, status=status)

    def placement_rules(self):
        spec = {"tolerations": [{"key": "t", "operator": "Exists"}] * self.chance(0.4)}
        named = {"matchFields": [one_of("metadata.name", self.choice(self.node_names))]}
        ssd = {"matchExpressions": [one_of("disk", "ssd")]}
        if self.chance(0.3):
            required = {REQUIRED: {"nodeSelectorTerms": [self.choice([named, ssd])]}}
            spec["affinity"] = {
                "nodeAffinity": self.choice([required, {PREFERRED: [{"weight": 7, "preference": ssd}]}])
            }
        spec["topologySpreadConstraints"] = [
            {
                "maxSkew": self.randint(1, 2),
                "topologyKey": key,
                "whenUnsatisfiable": self.choice(["DoNotSchedule", "ScheduleAnyway"]),
                "labelSelector": {"matchLabels": {"app": self.app()}},
                "nodeTaintsPolicy": self.choice(["Honor", "Ignore"]),
            }
            for key in (ZONE, HOST)
            if self.chance(0.25)
        ]
        return spec

    def pod_rules(self):
        selector = {"matchExpressions": [one_of("app", *self.sample("xyz", self.randint(1, 2)))]}
        term = {"topologyKey": self.choice([HOST, ZONE]), "labelSelector": selector}
        return self.choice(
            [{REQUIRED: [term]}, {PREFERRED: [{"weight": self.randint(1, 100), "podAffinityTerm": term}]}]
        )

    def volume(self, is_placed):
        claims = [each["metadata"]["name"] for each in self.storage if each["kind"] == "PersistentVolumeClaim"]
        if self.chance(0.15):
            return {"iscsi": {"targetPortal": "127.0.0.1", "iqn": "iqn.2001-04.com.example:a", "lun": 0}}
        if claims and self.chance(0.25):
            name = self.choice(claims)
        else:
            name = self.claim(is_placed or self.chance(0.4)) if is_placed or self.chance(0.96) else "missing"
        return {"persistentVolumeClaim": {"claimName": name}}

    def claim(self, bound):
        name, modes = f"c{len(self.storage)}", [self.choice(["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod"])]
        kind = self.choice(["local", "local", "dynamic", "zonal", "tracked", "tracked", "immediate"])
        spec = {"accessModes": modes, "storageClassName": kind, "resources": {"requests": {"storage": "5Gi"}}}
        claim = obj("v1", "PersistentVolumeClaim", name, self.name, spec=spec)
        if bound:
            volume = self.persistent_volume(kind, modes, "Bound")
            volume["spec"]["claimRef"] = {"namespace": self.name, "name": name}
            spec["volumeName"] = volume["metadata"]["name"]
            claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        for _ in range(self.randint(0, 3) if kind == "local" and not bound else 0):
            self.persistent_volume(kind, modes, "Available")
        self.storage.append(claim)
        return name

    def persistent_volume(self, kind, modes, phase):
        name = f"{self.name}-v{len(self.storage)}"
        spec = {
            "accessModes": modes,
            "storageClassName": kind,
            "capacity": {"storage": self.choice(["1Gi", "9Gi", "9Gi"])},
        }
        spec["csi"] = {"driver": DRIVER, "volumeHandle": name}
        if self.chance(0.7 if phase == "Available" else 0.4):
            rule = self.choice([one_of(HOST, self.choice(self.node_names)), one_of(ZONE, "a", "b")])
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
        labels = {ZONE: self.choice(["a", "b__c"])} if self.chance(0.3) else {}
        self.storage.append(
            obj("v1", "PersistentVolume", name, metadata={"labels": labels}, spec=spec, status={"phase": phase})
        )
        return self.storage[-1]

    def storage_of_nodes(self):
        drivers = [{"name": DRIVER, "nodeID": "id", "allocatable": {"count": self.randint(1, 2)}}]
        capacity = {"storageClassName": "tracked", "nodeTopology": {"matchLabels": {"disk": "ssd"}}, "capacity": "6Gi"}
        return [
            obj("storage.k8s.io/v1", "CSIStorageCapacity", "room", self.name, **capacity),
            *(
                obj("storage.k8s.io/v1", "CSINode", n, spec={"drivers": drivers})
                for n in self.node_names
                if self.chance(0.5)
            ),
        ]
