"""The reasons that a kubelet gives in `status.reason` when it refuses to admit a pod."""

OUT_OF = "OutOf"  # followed by the name of a resource, as in OutOfcpu and OutOfexample.com/licence
UNEXPECTED_ADMISSION_ERROR = "UnexpectedAdmissionError"

EVICTED = "Evicted"
SYSCTL_FORBIDDEN = "SysctlForbidden"
OS_LABEL_MISMATCH = "PodOSSelectorNodeLabelDoesNotMatch"
OS_NOT_SUPPORTED = "PodOSNotSupported"
GROUPS_POLICY_NOT_SUPPORTED = "SupplementalGroupsPolicyNotSupported"
APP_ARMOR = "AppArmor"
POD_RESOURCES_NOT_SUPPORTED = "PodLevelResourcesNotSupported"

# A scheduler makes the same checks, so these reasons show that its view was stale. So does every OutOf reason.
MISFIT_REASONS = (UNEXPECTED_ADMISSION_ERROR, "NodeAffinity", "NodePorts", "TaintToleration")

# All reasons, except the OutOf reasons of extended resources, whose names are not known in advance.
REJECTION_REASONS = (
    *(OUT_OF + resource for resource in ("pods", "cpu", "memory", "ephemeral-storage")),
    *MISFIT_REASONS,
    EVICTED,
    SYSCTL_FORBIDDEN,
    OS_LABEL_MISMATCH,
    OS_NOT_SUPPORTED,
    GROUPS_POLICY_NOT_SUPPORTED,
    APP_ARMOR,
    POD_RESOURCES_NOT_SUPPORTED,
)
