'use strict';

/**
 * The files outside a repository that git reads, as git-config(1) and gitignore(5) list them.
 * @param {NodeJS.ProcessEnv} env
 * @returns {import('../binding').GitPaths}
 */
function gitPaths(env) {
  const home = env.HOME ?? env.USERPROFILE;
  const xdg = env.XDG_CONFIG_HOME || (home && `${home}/.config`);
  const readsSystem = /^(|0|false|no|off)$/i.test(env.GIT_CONFIG_NOSYSTEM ?? '');
  const system = readsSystem && (env.GIT_CONFIG_SYSTEM ?? '/etc/gitconfig');
  const user = env.GIT_CONFIG_GLOBAL ?? [xdg && `${xdg}/git/config`, home && `${home}/.gitconfig`];
  return {
    home,
    configs: [system, user].flat().filter((path) => typeof path === 'string'),
    excludesFile: xdg && `${xdg}/git/ignore`,
  };
}

module.exports = { gitPaths };
