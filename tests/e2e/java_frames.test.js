// Whole stacks in a JVM, with lines and tiers.
import { testJdks } from './harness.js';
import { frameChecks } from './java_checks.js';

for (const [name, check] of frameChecks) testJdks(name, check);
