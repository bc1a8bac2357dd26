# KubeSchedulerConfigurations, without apiVersion and kind. An entry is a whole `config`, its only `profile`, that
# profile's `plugins`, the `args` of its plugins, or its only `extender`. URL stands for a closed port of the test's own.
# Both programs refuse an entry that has `error`, which is a part of schedlab's message. Both accept any other.

- {config: {}}
- {config: {profiles: [null]}}
- {config: {parallelism: 4, enableProfiling: false}, warning: has no effect}
- {config: {parallelism: 0}, error: "parallelism: must be at least 1"}
- {config: {healthzBindAddress: ""}, error: unknown key}
- {config: {Profiles: []}, error: "Did you mean profiles?"}
- {config: {apiVersion: kubescheduler.config.k8s.io/v1beta3}, error: apiVersion}
- {config: {apiVersion: null}, error: "apiVersion: is required"}
- {config: {kind: null}, error: "kind: is required"}
- {config: {percentageOfNodesToScore: "50"}, error: without quotes}
- {config: {percentageOfNodesToScore: 101}, error: limit of 100}
- {config: {enableProfiling: "true"}, error: true or false}
- {config: {podInitialBackoffSeconds: 20}, error: podMaxBackoffSeconds}
- {config: {podInitialBackoffSeconds: 0}, error: podInitialBackoffSeconds}
- {config: {podMaxBackoffSeconds: 9223372036854775807}}
- {config: {clientConnection: {qps: -1, burst: 0}}}
- {config: {clientConnection: {qps: -1, burst: -1}}, error: burst}
- {config: {clientConnection: {burst: 2147483648}}, error: 32 bits}
- {config: {leaderElection: {leaseDuration: 0s, resourceLock: "", resourceName: ""}}}
- {config: {leaderElection: {leaseDuration: +1.5h}}}
- {config: {leaderElection: {leaseDuration: 1d}}, error: must be a duration}
- {config: {leaderElection: {leaseDuration: 20}}, error: must be a duration}
- {config: {leaderElection: {leaseDuration: null}}, error: must be a duration}
- {config: {leaderElection: {leaseDuration: 10s}}, error: greater than renewDeadline}
- {config: {leaderElection: {resourceLock: endpointsleases}}, error: resourceLock}
- {config: {leaderElection: {leaderElect: false, resourceLock: endpointsleases, leaseDuration: -1s}}}

- {config: {profiles: [{schedulerName: a}, {schedulerName: b}]}}
- {config: {profiles: [{schedulerName: a}, {}]}, error: "schedulerName: is required"}
- {config: {profiles: [{schedulerName: a}, {schedulerName: a}]}, error: given twice}
- {profile: {schedulerName: ""}, error: "schedulerName: is required"}
- {profile: {schedulerName: 5}, error: put it in quotes}
- config: {profiles: [{schedulerName: a}, {schedulerName: b, plugins: {queueSort: {enabled: [{name: PrioritySort}]}}}]}
  error: share one queue
- config: {profiles: [{schedulerName: a}, {schedulerName: b, pluginConfig: [{name: PrioritySort, args: {}}]}]}
  error: share one queue
- config: {profiles: [{schedulerName: a}, {schedulerName: b, plugins: {queueSort: {enabled: [], disabled: []}}}]}

- {plugins: {normalizeScore: {}}, error: unknown key}
- {plugins: {score: {disabled: [{name: NodeResourcesLeastAllocated}]}}, warning: no longer has}
- {plugins: {score: {disabled: [{name: NodeResourceFit}]}}, warning: "Did you mean NodeResourcesFit?"}
- {plugins: {score: {enabled: [{name: NodeResourcesMostAllocated}]}}, error: whose work NodeResourcesFit does}
- {plugins: {multiPoint: {enabled: [{name: "*"}]}}, error: is unknown}
- {plugins: {multiPoint: {disabled: [{name: "*"}]}}, error: needs exactly one plugin}
- {plugins: {multiPoint: {disabled: [{name: "*"}], enabled: [{name: PrioritySort}, {name: DefaultBinder}]}}}
- {plugins: {bind: {disabled: [{name: DefaultBinder}]}}, error: needs at least one plugin}
- {plugins: {preFilter: {enabled: [{name: TaintToleration}]}}, error: does not extend preFilter}
- {plugins: {preScore: {enabled: [{name: ImageLocality}]}}, error: does not extend preScore}
- {plugins: {score: {enabled: [{name: DynamicResources}]}}, error: does not extend score}
- {plugins: {preScore: {enabled: [{name: VolumeBinding}]}}, warning: no effect at this point}
- {plugins: {preEnqueue: {enabled: [{name: DefaultPreemption}]}}, warning: no effect at this point}
- {plugins: {filter: {enabled: [{name: NodeName}, {name: NodeName}]}}, error: given twice}
- {plugins: {multiPoint: {enabled: [{name: NodeName}, {name: NodeName}]}}, error: given twice}
- {plugins: {multiPoint: {enabled: [{name: NodeName}, {name: NodeName}]}, filter: {enabled: [{name: NodeName}]}}}
- {plugins: {score: {enabled: [{name: ImageLocality, weight: 0}]}}}
- {plugins: {score: {enabled: [{name: ImageLocality, weight: -2}]}}, error: sum of the score weights}
- {plugins: {multiPoint: {enabled: [{name: ImageLocality, weight: -2}]}}}

- {args: {Nonesuch: {a: 1}}, warning: no plugin is called}
- {args: {SelectorSpread: {}}, warning: no longer has}
- {args: {EBSLimits: {}}, error: no longer has}
- {args: {NodePorts: {a: 1}}, warning: takes no arguments}
- {profile: {pluginConfig: [{name: Nonesuch}, {name: Nonesuch}]}, error: given twice}
- {args: {NodeResourcesFit: {apiVersion: kubescheduler.config.k8s.io/v1, kind: NodeResourcesFitArgs}}}
- {args: {NodeResourcesFit: {kind: InterPodAffinityArgs}}, error: args.kind}
- {args: {NodeResourcesFit: {apiVersion: kubescheduler.config.k8s.io/v1beta3}}, error: args.apiVersion}
- {args: {NodeResourcesFit: {scoringStrategy: {resources: [{name: cpu}]}}}, error: "scoringStrategy.type: is required"}
- {args: {NodeResourcesFit: {scoringStrategy: {type: MostAllocated, resources: [{name: cpu}, {name: cpu}]}}}}
- {args: {NodeResourcesFit: {scoringStrategy: {type: MostAllocated, resources: [{weight: 101}]}}}, error: limit of 100}
- {args: {NodeResourcesFit: {scoringStrategy: {type: RequestedToCapacityRatio}}}, error: is required}
- args: {NodeResourcesFit: {scoringStrategy: {type: MostAllocated, requestedToCapacityRatio: {shape: [{score: 1}]}}}}
  warning: unless the type is
- args: {NodeResourcesFit: {scoringStrategy: {type: MostAllocated, requestedToCapacityRatio: {shape: [{score: 11}]}}}}
  error: limit of 10
- {args: {NodeResourcesFit: {ignoredResources: [a b]}}, error: ignoredResources}
- {args: {NodeResourcesFit: {ignoredResourceGroups: [a/b]}}, error: before the /}
- plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}
  args: {NodeResourcesFit: {scoringStrategy: {type: Most}}}
  warning: does not enable
- plugins: {multiPoint: {disabled: [{name: InterPodAffinity}]}}
  args: {InterPodAffinity: {hardPodAffinityWeight: 101}}
  error: limit of 100
- {args: {NodeResourcesBalancedAllocation: {resources: [{name: cpu, weight: 2}]}}, error: limit of 1}
- {args: {NodeResourcesBalancedAllocation: {resources: [{name: cpu}, {name: cpu}]}}, error: given twice}
- {args: {DefaultPreemption: {minCandidateNodesPercentage: 0, minCandidateNodesAbsolute: 0}}, error: at least 1}
- {args: {VolumeBinding: {bindTimeoutSeconds: 0, shape: null}}}
- {args: {VolumeBinding: {shape: [{utilization: 0, score: 0}]}}, error: StorageCapacityScoring}
- {args: {DynamicResources: {filterTimeout: -1s}}, error: negative}
- {args: {DynamicResources: {bindingTimeout: 1s}}, error: unknown key}
- args: {PodTopologySpread: {defaultConstraints: [&zone {maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule}]}}
  error: "needs defaultingType: List"
- {args: {PodTopologySpread: {defaultingType: List, defaultConstraints: [*zone, *zone]}}, error: given twice}
- {args: {PodTopologySpread: {defaultingType: List, defaultConstraints: [{<<: *zone, labelSelector: {}}]}}, error: left out}
- {args: {PodTopologySpread: {defaultingType: List, defaultConstraints: [{<<: *zone, topologyKey: a b}]}}, error: topologyKey}
- args:
    PodTopologySpread:
      defaultingType: List
      defaultConstraints: [{<<: *zone, minDomains: -1, nodeTaintsPolicy: Maybe, matchLabelKeys: [a]}]
- {args: {NodeAffinity: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {}}}}}
- {args: {NodeAffinity: {addedAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 101}, {}]}}}}
- args:
    NodeAffinity:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}
  error: must not be empty
- args:
    NodeAffinity:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: a, operator: Exists}]}]}
  error: "'Exists' is unknown"

- {extender: {urlPrefix: URL, filterVerb: f, weight: -1, httpTimeout: -1s}}
- {extender: {urlPrefix: URL, prioritizeVerb: p}, error: weight}
- {extender: {urlPrefix: URL, httpTimeout: 5}, error: must be a duration}
- {extender: &ignoring {managedResources: [{name: a.b/c, ignoredByScheduler: true}]}}
- {extender: *ignoring, plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}, error: ignoredByScheduler}
- {config: {extenders: [*ignoring, *ignoring]}, error: given twice}
- {extender: {managedResources: [{name: requests.a.b/c}]}, error: not an extended resource}
- {config: {extenders: [{urlPrefix: URL, bindVerb: b}, {urlPrefix: URL, bindVerb: b}]}, error: only one extender}
- {extender: {tlsConfig: {caData: eA==, insecure: true}}, error: cannot be combined}
- {extender: {tlsConfig: {certData: "!"}}, error: must be base64}
- {extender: {tlsConfig: {certData: eA==, keyData: eA==}}, error: holds no PEM}
