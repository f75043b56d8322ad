# There is no node, so the script says how each pod ends.
job() { printf -- '---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {%s, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}\n' "$1" "$2" | k create -f -; }
end() {
  local phase=Failed; [ "$2" = 0 ] && phase=Succeeded
  k patch "$(k get pods -l "$1" --field-selector status.phase=Pending -o name | head -1)" --subresource=status \
    -p "{\"status\":{\"phase\":\"$phase\",\"containerStatuses\":[{\"name\":\"a\",\"state\":{\"terminated\":{\"exitCode\":$2,\"finishedAt\":\"2020-01-01T00:00:00Z\"}}}]}}" >/dev/null
}
status() { k get job "$1" -o json | js '({...o.status, startTime: !!o.status.startTime, completionTime: !!o.status.completionTime, conditions: o.status.conditions?.map(c => [c.type, c.status, c.reason, c.message].join(" "))})' | sed -E 's/fatal-[a-z0-9]{5}/POD/g'; }
ends() { k wait --for=condition="$2" "job/$1" --timeout=45s >/dev/null; status "$1"; }
index=batch.kubernetes.io/job-completion-index

job plain 'completions: 2, suspend: true'
ends plain Suspended
k patch job plain -p '{"spec":{"suspend":false}}'
becomes 1 get job/plain '{.status.active}'; end job-name=plain 0
becomes 2 count pods -l job-name=plain; end job-name=plain 0
ends plain Complete
get pods '{.items[*].metadata.finalizers}'
becomes '"Completed Resumed SuccessfulCreate Suspended"' eval "k get events --field-selector involvedObject.name=plain -o json | js '[...new Set(o.items.map(e => e.reason))].sort().join(\" \")'"
k patch job plain -p '{"spec":{"ttlSecondsAfterFinished":0}}'
becomes 0 count jobs,pods

job limit 'backoffLimit: 0, parallelism: 2, completions: 2'
becomes 2 count pods -l job-name=limit; end job-name=limit 1
ends limit Failed

job fatal 'podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}, {action: FailJob, onExitCodes: {operator: In, values: [42]}}]}'
becomes 1 count pods -l job-name=fatal; end job-name=fatal 1
becomes 2 count pods -l job-name=fatal; end job-name=fatal 42
ends fatal Failed

job indexed 'completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 1'
becomes 3 count pods -l job-name=indexed
end job-name=indexed,$index=0 0; end job-name=indexed,$index=1 0; end job-name=indexed,$index=2 1
becomes 4 count pods -l job-name=indexed
get pods '{.items[0].metadata.generateName} {.items[0].metadata.annotations} {.items[0].metadata.finalizers} {.items[0].spec.hostname} {.items[0].spec.containers[0].env}' -l job-name=indexed --field-selector status.phase=Pending
end job-name=indexed,$index=2 1
ends indexed Failed

job leader 'completionMode: Indexed, completions: 3, parallelism: 3, successPolicy: {rules: [{succeededIndexes: "0"}]}'
becomes 3 count pods -l job-name=leader; end job-name=leader,$index=0 0
ends leader Complete

job late 'activeDeadlineSeconds: 2'
ends late Failed

echo 'a CronJob makes up for the last start that it missed:'
k create cronjob yearly --image=a --schedule='0 0 1 1 *'
k patch cronjob yearly -p '{"spec":{"timeZone":"Asia/Kolkata","jobTemplate":{"metadata":{"labels":{"from":"cron"}}}}}'
k patch cronjob yearly --subresource=status -p '{"status":{"lastScheduleTime":"2020-01-01T00:00:00Z"}}'
k annotate cronjob yearly look=again
becomes Job get cronjob/yearly '{.status.active[*].kind}'
get jobs '{.items[*].metadata.annotations}' -l from=cron | sed -E 's/"[0-9]{4}/"YEAR/'
get cronjob/yearly '{.status.lastScheduleTime}' | cut -c5-
