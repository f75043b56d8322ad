import type { ControllerTable } from '../built-in.ts';

export const workloadControllers: ControllerTable = {};
