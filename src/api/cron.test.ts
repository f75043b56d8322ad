import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSchedule } from './cron.ts';
import { timestamp } from './time.ts';

function next(text: string, after: string, timeZone?: string): string | undefined {
  const time = parseSchedule(text, timeZone).next(Date.parse(after));
  return time === undefined ? undefined : timestamp(time);
}

test.for([
  ['*/15 * * * *', '2025-01-01T00:15:00Z', '2025-01-01T00:30:00Z'],
  ['5/20 3-4 * * *', '2025-01-01T03:45:10Z', '2025-01-01T04:05:00Z'],
  ['0 0 ? FEB mon-fri', '2025-01-01T00:00:00Z', '2025-02-03T00:00:00Z'],
  ['0 0 29 2 *', '2025-01-01T00:00:00Z', '2028-02-29T00:00:00Z'],
  ['0 0 31 2 *', '2025-01-01T00:00:00Z', undefined],
  ['@weekly', '2025-01-01T00:00:00Z', '2025-01-05T00:00:00Z'],
  ['@every 1h30m', '2025-01-01T00:00:07Z', '2025-01-01T01:30:07Z'],
  ['CRON_TZ=Asia/Kolkata @midnight', '2025-01-01T00:00:00Z', '2025-01-01T18:30:00Z'],
] as const)('%s after %s is %s', ([text, after, expected]) => {
  expect(next(text, after)).toBe(expected);
});

test('either the date or the weekday will do, unless one of them is a plain star', () => {
  expect(next('0 0 15 * fri', '2025-01-01T00:00:00Z')).toBe('2025-01-03T00:00:00Z');
  expect(next('0 0 */10 * fri', '2025-01-04T00:00:00Z')).toBe('2025-01-10T00:00:00Z');
  expect(next('0 0 15 * *', '2025-01-01T00:00:00Z')).toBe('2025-01-15T00:00:00Z');
});

test('an hour that daylight saving skips has no start, and one that it repeats has two', () => {
  expect(next('30 2 * * *', '2025-03-09T00:00:00Z', 'America/New_York')).toBe('2025-03-10T06:30:00Z');
  expect(next('30 1 * * *', '2025-11-02T05:30:00Z', 'America/New_York')).toBe('2025-11-02T06:30:00Z');
  expect(next('0 0 10 3 *', '2025-03-01T00:00:00Z', 'America/New_York')).toBe('2025-03-10T04:00:00Z');
});

test.for([
  ['* * * * * *', 'expected exactly 5 fields, found 6'],
  ['0 0 * * 7', 'end of range (7) above maximum (6): 7'],
  ['0 0 0 * *', 'beginning of range (0) below minimum (1): 0'],
  ['0 0 L * *', 'failed to parse int from L'],
  ['9-3 * * * *', 'beginning of range (9) beyond end of range (3)'],
  ['*/0 * * * *', 'step of range should be a positive number'],
  ['@reboot', 'unrecognized descriptor: @reboot'],
  ['@every day', 'failed to parse duration'],
  ['TZ=Mars/Olympus @daily', 'unknown time zone Mars/Olympus'],
] as const)('%s is refused', ([text, message]) => {
  expect(() => parseSchedule(text)).toThrow(message);
});

test('the latest start is one that the next does not follow in time', () => {
  const field = (max: number): fc.Arbitrary<string> =>
    fc.oneof(
      fc.constant('*'),
      fc.nat(max).map(String),
      fc.nat(max).map((step) => `*/${step + 1}`),
    );
  const text = fc.tuple(field(59), field(23), field(6)).map(([minute, hour, day]) => `${minute} ${hour} * * ${day}`);
  const property = fc.property(text, fc.nat(2e9), fc.nat(4e7), (rule, start, span) => {
    const [schedule, after, until] = [parseSchedule(rule), start * 1000, (start + span) * 1000];
    const latest = schedule.latest(after, until);
    expect(schedule.next(latest ?? after)).toBeGreaterThan(until);
    expect(latest ?? until).toBeLessThanOrEqual(until);
    expect(latest && schedule.next(latest - 1)).toBe(latest);
  });
  fc.assert(property, { seed: 1 });
});
