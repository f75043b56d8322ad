// An Event is stored in its core form. events.k8s.io shows the same object with some fields renamed.
import type { Event } from '../../../../api/generated/core-v1.ts';
import type { Event as NewerEvent } from '../../../../api/generated/events-v1.ts';
import type { Frozen } from '../../../../base/json.ts';

export function toCoreEvent(event: Frozen<NewerEvent>): Frozen<Event> {
  const { kind, metadata, reason, type, eventTime, series, action, related } = event;
  return {
    kind,
    apiVersion: 'v1',
    metadata,
    involvedObject: event.regarding,
    reason,
    message: event.note,
    source: event.deprecatedSource,
    firstTimestamp: event.deprecatedFirstTimestamp,
    lastTimestamp: event.deprecatedLastTimestamp,
    count: event.deprecatedCount,
    type,
    eventTime,
    series,
    action,
    related,
    reportingComponent: event.reportingController ?? '',
    reportingInstance: event.reportingInstance ?? '',
  };
}

export function fromCoreEvent(event: Frozen<Event>): Frozen<NewerEvent> {
  const { kind, metadata, reason, type, eventTime, series, action, related } = event;
  // The generated types leave out the null that Go writes for a time which is not set.
  const newer = {
    kind,
    apiVersion: 'events.k8s.io/v1',
    metadata,
    eventTime,
    series: series && { count: 0, ...series },
    reportingController: event.reportingComponent || undefined,
    reportingInstance: event.reportingInstance || undefined,
    action,
    reason,
    regarding: event.involvedObject,
    related,
    note: event.message,
    type,
    deprecatedSource: event.source,
    deprecatedFirstTimestamp: event.firstTimestamp,
    deprecatedLastTimestamp: event.lastTimestamp,
    deprecatedCount: event.count,
  };
  return newer as Frozen<NewerEvent>;
}
