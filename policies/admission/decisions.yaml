# Holds the name in an answer or an instruction to the user who writes it, since the audit trail takes it from there.
# One with no name is let through, and is recorded with none.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: decisions.godotz.ai
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [godotz.ai]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [swarmruns]
  variables:
    # An approval's id depends on the run's uid, so no answer that a run is created with can count.
    - name: answers
      expression: "oldObject == null ? {} : object.spec.?decisions.orValue({})"
    - name: oldAnswers
      expression: "oldObject == null ? {} : oldObject.spec.?decisions.orValue({})"
    - name: instructions
      expression: object.spec.?instructions.orValue({})
    - name: oldInstructions
      expression: "oldObject == null ? {} : oldObject.spec.?instructions.orValue({})"
  validations:
    - expression: >-
        variables.answers.all(id,
          !has(variables.answers[id].by) || variables.answers[id].by == request.userInfo.username
          || (id in variables.oldAnswers && variables.answers[id] == variables.oldAnswers[id]))
      messageExpression: >-
        'An answer in spec.decisions names another user. Set its `by` to ' + request.userInfo.username + ', or to null.'
      reason: Forbidden
    - expression: >-
        variables.instructions.all(id,
          !has(variables.instructions[id].by) || variables.instructions[id].by == request.userInfo.username
          || (id in variables.oldInstructions && variables.instructions[id] == variables.oldInstructions[id]))
      messageExpression: >-
        'An instruction in spec.instructions names another user. Set its `by` to ' + request.userInfo.username + ', or to null.'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: decisions.godotz.ai
spec:
  policyName: decisions.godotz.ai
  validationActions: [Deny]
---
# `omc` marks a write with an annotation, under a field manager that is named for the user. This lets nobody write a mark
# under another's name. It does not look at marks that are copied, edited or removed, since those change their manager.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: actors.godotz.ai
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [godotz.ai]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*"]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
  matchConditions:
    - name: has-a-mark
      # A server-side apply that removes the last annotation leaves null there.
      expression: >-
        has(object.metadata.annotations) && type(object.metadata.annotations) == map
        && object.metadata.annotations.exists(name, name.startsWith('acts.godotz.ai/'))
  variables:
    - name: ofOthers
      expression: >-
        dyn(object.metadata).?managedFields.orValue([]).filter(entry,
          entry.?manager.orValue('').startsWith('godotz-user:') && entry.manager != 'godotz-user:' + request.userInfo.username)
    - name: oldEntries
      expression: "oldObject == null ? [] : dyn(oldObject.metadata).?managedFields.orValue([])"
  validations:
    - expression: >-
        variables.ofOthers.all(entry,
          entry.?fieldsV1[?'f:metadata'][?'f:annotations'].orValue({}).all(field,
            !(field.startsWith('f:acts.godotz.ai/') || field == 'f:godotz.ai/rotate')
            || variables.oldEntries.exists(old,
              old.?manager.orValue('') == entry.manager && old.operation == entry.operation
              && field in old.?fieldsV1[?'f:metadata'][?'f:annotations'].orValue({})
              && oldObject.metadata.?annotations[?field.substring(2)] == object.metadata.?annotations[?field.substring(2)])))
      messageExpression: >-
        'A field manager names another user. Use godotz-user:' + request.userInfo.username + ', or leave it out.'
      reason: Forbidden
    - expression: >-
        variables.ofOthers.all(entry,
          !entry.?fieldsV1[?'f:spec'][?'f:rollback'].hasValue()
          || variables.oldEntries.exists(old,
            old.?manager.orValue('') == entry.manager && old.operation == entry.operation
            && old.?fieldsV1[?'f:spec'][?'f:rollback'].hasValue() && oldObject.spec.?rollback == object.spec.?rollback))
      message: A field manager names another user as the writer of spec.rollback. Leave it out.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: actors.godotz.ai
spec:
  policyName: actors.godotz.ai
  validationActions: [Deny]
