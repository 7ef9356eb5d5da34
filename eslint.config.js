import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['build*/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-shadow': 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { ignores: ['web/**'], languageOptions: { globals: globals.node } },
  // The page's tests hand functions to the browser.
  { files: ['web/**', 'tests/e2e/read/{html,page_*}.test.js', 'tests/e2e/support/{page,same_figures}.js', 'bench/page.js'], languageOptions: { globals: globals.browser } },
  // Rhino runs this one.
  {
    files: ['tests/workloads/inputs/rhino.js'],
    languageOptions: { ecmaVersion: 5, sourceType: 'script', globals: { print: 'readonly' } },
    rules: { 'no-var': 'off' },
  },
];
