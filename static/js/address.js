// Puts the page's team in the address bar, so that a reload, Back or a copied link stays in that team.

export const teamPrefix = document.querySelector("meta[name=team-prefix]")?.content ?? "/";

if (!location.pathname.startsWith(teamPrefix) && `${location.pathname}/` !== teamPrefix) {
  history.replaceState(history.state, "", teamPrefix + location.pathname.slice(1) + location.search + location.hash);
}
