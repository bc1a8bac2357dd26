"""The keys under which each of KEDA's scalers takes its target and its activation value, with their defaults."""

from typing import NamedTuple


class Scaler(NamedTuple):
    """Of several keys, the first that a trigger gives counts."""

    targets: tuple[str, ...]
    default: float | None  # None if a trigger must give the target
    activations: tuple[str, ...]
    default_activation: float = 0.0


def _scaler(targets: str, default: float | None = None, activations: str | None = None, above: float = 0.0) -> Scaler:
    """Most scalers name the activation key after the target's, as in `lagThreshold` and `activationLagThreshold`."""
    keys = tuple(targets.split())
    usual = tuple(f"activation{key[0].upper()}{key[1:]}" for key in keys)
    return Scaler(keys, default, usual if activations is None else tuple(activations.split()), above)


# A gRPC server gives an external scaler's target, so a trigger of that or an unknown type may use any usual key.
EXTERNAL = _scaler("threshold targetValue value queueLength lagThreshold listLength messageCount targetSize")

_ROWS = {
    "activemq": _scaler("targetQueueSize", 10),
    "apache-kafka kafka liiklus nats-jetstream": _scaler("lagThreshold", 10),
    "arangodb couchdb mongodb mysql": _scaler("queryValue"),
    "artemis-queue": _scaler("queueLength", 10, above=10),
    "aws-cloudwatch huawei-cloudeye": _scaler("targetMetricValue"),
    "aws-dynamodb azure-app-insights azure-monitor elastic-forecast elasticsearch": _scaler("targetValue"),
    "kubernetes-resource metrics-api mssql opensearch splunk-observability": _scaler("targetValue"),
    "aws-dynamodb-streams aws-kinesis-stream": _scaler("shardCount", 2),
    "aws-sqs-queue azure-queue": _scaler("queueLength", 5),
    "azure-blob": _scaler("blobCount", 5),
    "azure-data-explorer azure-log-analytics dynatrace loki new-relic": _scaler("threshold"),
    "openstack-metric predictkube prometheus sumologic": _scaler("threshold"),
    "azure-eventhub": _scaler("unprocessedEventThreshold", 64),
    "azure-pipelines": _scaler("targetPipelinesQueueLength", 1),
    "azure-servicebus": _scaler("messageCount", 5),
    "beanstalkd etcd kubernetes-workload": _scaler("value"),
    "cassandra postgresql solr": _scaler("targetQueryValue"),
    "datadog": _scaler("targetValue queryValue"),
    "external external-push": EXTERNAL,
    "forgejo-runner": _scaler("", 1),
    "gcp-cloudtasks": _scaler("value", 100),
    "gcp-pubsub": _scaler("value", 10),
    "gcp-stackdriver": _scaler("targetValue", 5),
    "gcp-storage": _scaler("targetObjectCount", 100),
    "github-runner": _scaler("targetWorkflowQueueLength", 1, ""),
    "graphite": _scaler("threshold", 100),
    "ibmmq": _scaler("queueDepth", 20),
    "influxdb": _scaler("thresholdValue"),
    "nsq": _scaler("depthThreshold", 10),
    "openstack-swift": _scaler("objectCount", 2),
    "pulsar": _scaler("msgBacklogThreshold", 10),
    "rabbitmq": _scaler("value queueLength", 20, "activationValue"),
    "redis redis-cluster redis-sentinel": _scaler("listLength", 5),
    "redis-streams redis-cluster-streams redis-sentinel-streams": _scaler("streamLength", 5, "activationLagCount"),
    "selenium-grid": _scaler("", 1, "activationThreshold"),
    "solace-direct-messaging": _scaler(
        "aggregatedClientTxByteRateTarget aggregatedClientAverageTxByteRateTarget "
        "aggregatedClientTxMsgRateTarget aggregatedClientAverageTxMsgRateTarget"
    ),
    "solace-event-queue": _scaler("messageCountTarget messageSpoolUsageTarget messageReceiveRateTarget"),
    "solarwinds splunk": _scaler("targetValue", None, "activationValue"),
    "temporal": _scaler("targetQueueSize", 5),
}
SCALERS = {type_: scaler for types, scaler in _ROWS.items() for type_ in types.split()}
SEVERAL_TARGETS = ("solace-direct-messaging", "solace-event-queue")  # these scale on every target that is given

# A Redis stream's trigger that names a consumer group reads the group's lag or its pending entries, and not the length.
STREAM_GROUP = _scaler("lagCount pendingEntriesCount", 5, "activationLagCount")

# The keys with which scalers name what they measure. Here, the value is the name of one of the scenario's metrics.
NAMING_KEYS = (
    *("metricName", "queueName", "topic", "listName", "stream", "subscriptionName", "query", "queueURL"),
    *("topicName", "streamName", "tableName", "destinationName", "eventHubName", "bucketName", "blobContainerName"),
    *("containerName", "poolName", "taskQueue", "tube", "watchKey", "valueLocation", "metricSelector", "nrql"),
)
