// Whole stacks in a JVM, with lines and tiers.
import { testJdks } from '../support/harness.js';
import { frameChecks } from '../support/java_checks.js';

for (const [name, check] of frameChecks) testJdks(name, check);
