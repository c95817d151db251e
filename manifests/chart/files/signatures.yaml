# Tells `kubectl apply` users at once that an object will not take effect. The operator never depends on this.
# It only warns, so that one unsigned file cannot hold up the rest of a sync.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: signatures.godotz.ai
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [godotz.ai]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*"]
  variables:
    - name: signatures
      expression: object.metadata.?annotations[?'godotz.ai/signatures'].orValue('')
    - name: oldSignatures
      expression: "oldObject == null ? '' : oldObject.metadata.?annotations[?'godotz.ai/signatures'].orValue('')"
    - name: brakeMoved
      expression: >-
        oldObject != null && (object.spec.?suspend != oldObject.spec.?suspend || object.spec.?cancel != oldObject.spec.?cancel)
  validations:
    - expression: "!(object.kind in ['SecurityGate', 'Sandbox']) || variables.signatures.contains('BEGIN SSH SIGNATURE')"
      message: "It is not signed, so it will have no effect. Run: omc sign FILE --key KEY"
    - expression: >-
        variables.signatures == '' || variables.signatures != variables.oldSignatures
        || object.spec == oldObject.spec || variables.brakeMoved
      message: "Its spec changed and its signatures did not, so the change will have no effect. Run: omc sign FILE --key KEY"
    - expression: variables.oldSignatures == '' || object.spec.?serial.orValue(0) >= oldObject.spec.?serial.orValue(0)
      message: "Its serial is lower than before, so it will be refused. Run: omc sign FILE --key KEY"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: signatures.godotz.ai
spec:
  policyName: signatures.godotz.ai
  validationActions: [Warn]
