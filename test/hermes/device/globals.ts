// React Native's own set-up of its globals, less the parts that need a screen.
import "react-native/Libraries/Core/setUpGlobals";
import "react-native/Libraries/Core/polyfillArrayES2023Methods";
import "react-native/Libraries/Core/setUpXHR";
import "react-native/Libraries/Core/setUpNavigator";
import emitter from "react-native/Libraries/EventEmitter/RCTDeviceEventEmitter";
import DOMException from "react-native/src/private/webapis/errors/DOMException";
import structuredClone from "react-native/src/private/webapis/structuredClone/structuredClone";

Object.assign(globalThis, { DOMException, structuredClone, emit: (name, event) => emitter.emit(name, event) });
