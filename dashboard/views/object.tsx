import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Detail, Subject } from '../../src/cli/dashboard/shapes.ts';
import { Badge, Loaded, Table, Time } from '../parts.tsx';
import { linkToObject } from '../place.ts';
import { queryText, useView } from '../server.ts';
import { Logs } from './logs.tsx';
import { Shell } from './shell.tsx';
import { Timeline } from './timeline.tsx';

const healthNames = { good: 'Ready', waiting: 'Not ready', bad: 'Failing', done: 'Complete' };

function Why({ trail, message, fix, lastLines = [] }: NonNullable<Detail['why']>): VNode {
  return (
    <aside class="notice bad" aria-label="Why">
      <small>{trail.join(' › ')}</small>
      <p>{message}</p>
      {lastLines.length > 0 && <pre>{lastLines.join('\n')}</pre>}
      {fix && (
        <p>
          <strong>Fix:</strong> {fix}
        </p>
      )}
    </aside>
  );
}

function Events({ events }: Detail): VNode {
  const rows = events.map(({ time, type, reason, message, count }) => [
    <Time at={time} />,
    type === 'Warning' ? <Badge health="bad">{reason}</Badge> : reason,
    count > 1 ? `${message} (${count} times)` : message,
  ]);
  return <Table columns={['Time', 'Reason', 'Message']} rows={rows} empty="It has no Events." />;
}

export function ObjectPage({ subject, tab = 'YAML' }: { subject: Subject; tab?: string }): VNode {
  const [isRevealed, setRevealed] = useState(false);
  const [chosen, choose] = useState<string>();
  const update = useView('object', { ...subject, reveal: String(isRevealed) });
  const { health, containers = [], hasConsole } = update.value ?? {};
  const tabs = [
    'YAML',
    'Events',
    'Timeline',
    ...(containers.length > 0 ? ['Logs', 'Terminal'] : []),
    ...(hasConsole ? ['Console'] : []),
  ];
  const container = chosen ?? containers[0];
  const query = queryText({ ...subject, container });
  const body = (detail: Detail): VNode => {
    if (tab === 'Events') return <Events {...detail} />;
    if (tab === 'Timeline') return <Timeline {...subject} />;
    if (tab === 'Logs') return <Logs query={query} />;
    if (tab === 'Terminal' || tab === 'Console') return <Shell key={query} query={query} />;
    return (
      <>
        {(detail.hidesValues || isRevealed) && (
          <button onClick={() => setRevealed(!isRevealed)}>{isRevealed ? 'Hide the values' : 'Show the values'}</button>
        )}
        <pre tabIndex={0} aria-label="YAML">
          {detail.yaml}
        </pre>
      </>
    );
  };
  return (
    <>
      <small>
        {subject.kind}
        {subject.namespace && ` in ${subject.namespace}`}
      </small>
      <h1>
        {subject.name} {health && <Badge health={health}>{healthNames[health]}</Badge>}
      </h1>
      {update.value?.why && <Why {...update.value.why} />}
      <div class="tools">
        <nav aria-label="Parts">
          {tabs.map((each) => (
            <a href={linkToObject(subject, each)} aria-current={each === tab ? 'page' : undefined}>
              {each}
            </a>
          ))}
        </nav>
        {containers.length > 1 && (
          <select
            aria-label="Container"
            value={container}
            onChange={({ currentTarget }) => choose(currentTarget.value)}
          >
            {containers.map((name) => (
              <option>{name}</option>
            ))}
          </select>
        )}
      </div>
      <Loaded update={update}>{body}</Loaded>
    </>
  );
}
