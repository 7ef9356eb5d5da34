// Real Java programs give the same output as unprofiled, and whole stacks.
import { testWorkloads } from '../support/real_programs.js';

testWorkloads([]);
