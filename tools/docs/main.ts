import { readFileSync, writeFileSync } from 'node:fs';
import { marker, page, reference } from './cli-reference.ts';

const [written] = readFileSync(page, 'utf8').split(marker);
writeFileSync(page, `${written}${marker}\n\n${reference()}`);
