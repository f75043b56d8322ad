import { expect, test } from 'vitest';
import { MovableClock } from './clock.ts';

const hour = 3_600_000;

test('advancing fires what falls due in order, timers set on the way included', async () => {
  const clock = new MovableClock();
  const start = clock.now();
  const fired = [];
  const note = (name) => () => fired.push([name, Math.round((clock.now() - start) / hour)]);
  clock.after(3 * hour, note('third'));
  clock.after(hour, () => {
    note('first')();
    clock.after(hour, note('second'));
  });
  clock.after(hour, note('cancelled')).cancel();
  const late = clock.after(2000 * hour, note('late'));

  await clock.advance(4 * hour, async () => {});
  late.cancel();
  expect(fired).toEqual([
    ['first', 1],
    ['second', 2],
    ['third', 3],
  ]);
  expect(Math.round((clock.now() - start) / hour)).toBe(4);
});
