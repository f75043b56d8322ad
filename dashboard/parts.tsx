import type { ComponentChildren, VNode } from 'preact';
import type { Health, Update } from '../src/cli/dashboard/shapes.ts';

/** Each health has a sign too, since not everybody can tell the colours apart. */
export const signs: Readonly<Record<Health, string>> = { good: '✓', waiting: '…', bad: '!', done: '·' };

export function Badge({ health, children }: { health: Health; children: ComponentChildren }): VNode {
  return (
    <span class={`badge ${health}`}>
      <span aria-hidden="true">{signs[health]}</span> {children}
    </span>
  );
}

export function Loaded<T>({
  update,
  children,
}: {
  update: Partial<Update<T>>;
  children: (value: T) => ComponentChildren;
}): VNode {
  if (update.error !== undefined)
    return (
      <p class="notice bad" role="alert">
        {update.error}
      </p>
    );
  return <>{update.value === undefined ? <p class="quiet">Loading…</p> : children(update.value)}</>;
}

export function Table({
  columns,
  rows,
  empty,
}: {
  columns: readonly string[];
  rows: readonly (readonly ComponentChildren[])[];
  empty: string;
}): VNode {
  if (rows.length === 0) return <p class="quiet">{empty}</p>;
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th>{column}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((cells) => (
          <tr>
            {cells.map((cell) => (
              <td>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Time({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={at}>
      {at && new Date(at).toLocaleTimeString()}
    </time>
  );
}
