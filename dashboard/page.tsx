import { render, type VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Catalog } from '../src/cli/dashboard/shapes.ts';
import { linkTo, usePlace } from './place.ts';
import { type Query, useView } from './server.ts';
import { List } from './views/list.tsx';
import { Nodes } from './views/nodes.tsx';
import { ObjectPage } from './views/object.tsx';
import { Picture } from './views/picture.tsx';
import { Timeline } from './views/timeline.tsx';

const machineKind = { apiVersion: 'compute.api.onmetal.de/v1alpha1', kind: 'Machine' };

function Content({ place, kinds }: { place: Query; kinds: Catalog['kinds'] }): VNode {
  const { view, within, apiVersion = 'v1', kind = 'Pod', namespace, name = '' } = place;
  const subject = { apiVersion, kind, namespace, name };
  if (view === 'object') return <ObjectPage key={JSON.stringify(subject)} subject={subject} tab={place.tab} />;
  if (view === 'list') return <List kinds={kinds} apiVersion={apiVersion} kind={kind} namespace={within} />;
  if (view === 'machines') return <List key="machines" {...machineKind} namespace={within} tab="Console" />;
  if (view === 'timeline') return <Timeline namespace={within} />;
  return view === 'nodes' ? <Nodes /> : <Picture namespace={within} />;
}

function toggleTheme(): void {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.setItem('theme', (style.colorScheme = isDark ? 'light' : 'dark'));
}

function Page(): VNode {
  const place = usePlace();
  const { kinds = [], namespaces = [], problems = [] } = useView('catalog').value ?? {};
  const hasMachines = kinds.some(({ apiVersion }) => apiVersion === machineKind.apiVersion);
  const sections = {
    picture: 'Workloads',
    list: 'Objects',
    timeline: 'Timeline',
    nodes: 'Nodes',
    ...(hasMachines && { machines: 'Machines' }),
  };
  useEffect(() => {
    addEventListener('keydown', (event) => {
      const search = document.querySelector<HTMLInputElement>('input[type=search]');
      if (event.key !== '/' || !search || event.target === search) return;
      event.preventDefault();
      search.focus();
    });
  }, []);
  return (
    <>
      <header>
        <strong>Pinnace</strong>
        <nav aria-label="Sections">
          {Object.entries(sections).map(([view, title]) => (
            <a href={linkTo({ view })} aria-current={view === (place.view ?? 'picture') ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <select
          aria-label="Namespace"
          value={place.within ?? ''}
          onChange={({ currentTarget }) => location.assign(linkTo({ ...place, within: currentTarget.value }))}
        >
          <option value="">All namespaces</option>
          {namespaces.map((name) => (
            <option>{name}</option>
          ))}
        </select>
        <button onClick={toggleTheme}>Light or dark</button>
      </header>
      <main>
        {problems.length > 0 && (
          <details class="notice waiting">
            <summary>Some kinds cannot be followed, so this may be out of date.</summary>
            {problems.map((problem) => (
              <p>{problem}</p>
            ))}
          </details>
        )}
        <Content place={place} kinds={kinds} />
      </main>
    </>
  );
}

document.documentElement.style.colorScheme = localStorage.getItem('theme') ?? '';
render(<Page />, document.body);
