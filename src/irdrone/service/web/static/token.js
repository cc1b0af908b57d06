// Asking for a new token, once the service refuses the one that the browser has.

import { address, json } from "./api.js";
import { $, attempt, openDialog } from "./dom.js";

export const askForToken = () => openDialog($("#login"));
export const stopAsking = () => $("#login").close();

// The browser remembers a login that is given this way, and then also uses it for pictures, clips and downloads.
function giveToBrowser(token) {
  const request = new XMLHttpRequest();
  request.open("GET", address("/api/status"), true, "operator", encodeURIComponent(token));
  request.send();
  return new Promise((resolve) => (request.onloadend = resolve));
}

$("#login form").onsubmit = (event) => {
  event.preventDefault();
  attempt($("#login .bad"), async () => {
    const token = $("#token").value.trim();
    if (!/^[!-~]+$/.test(token)) throw new Error("A token has only ASCII characters, and no spaces.");
    await json("/api/status", {}, { headers: { Authorization: `Bearer ${token}` } }).catch((error) => {
      throw error.status === 401 ? new Error("The service refuses this token too.") : error;
    });
    await giveToBrowser(token);
    $("#token").value = "";
  });
};
